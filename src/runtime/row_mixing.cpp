#include "runtime/row_mixing.h"

#include <algorithm>
#include <functional>
#include <map>

#include "ops/einsum.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/products.h"
#include "ops/recurrent.h"
#include "ops/standardization.h"
#include "ops/window.h"

namespace ferry::runtime {
namespace {

// The positions on the axes along which neighbouring windows share elements.
int64_t overlapped_length(const ops::Window& window) {
  int64_t length = 1;
  for (const ops::WindowAxis& axis : window.axes)
    length *= (axis.kernel - 1) * axis.dilation >= axis.stride ? axis.input : 1;
  return length;
}

int64_t reversed_length(const ops::Call& slice) {
  const ops::StridedView view = ops::strided_views(slice, Ints(slice.shape(0).size(), 1))[0];
  int64_t length = 1;
  for (size_t i = 0; i < view.shape.size(); ++i) length *= view.strides[i] < 0 ? view.shape[i] : 1;
  return length;
}

// For an operation that keeps its input's size: how many elements, or their places, each result
// depends on.
int64_t joint_length(const ops::Call& call) {
  const std::string& op = call.node.op;
  if (ends_with(op, "Softmax") || op == "Hardmax") return ops::softmax_lanes(call).length;
  if (ops::standardizes(call.node)) return ops::standardization_of(call).length;
  if (op == "CumSum") return ops::lanes_along(call.shape(0), call.inputs[1].to_ints()[0]).length;
  if (op == "LpNormalization" || op == "TopK")
    return ops::lanes_along(call.shape(0), call.node.integer("axis", -1)).length;
  if (op == "RNN" || op == "GRU" || op == "LSTM") return ops::RecurrentShape(call).steps;
  if (op == "Gemm" || op == "MatMul") return ops::product_of(call).k;
  if (op == "Einsum") return ops::einsum_terms(call);
  if (op == "Trilu")
    return size_between(call.shape(0), call.shape(0).size() - 2, call.shape(0).size());
  if (op == "Conv" || op == "MaxPool" || op == "AveragePool" || op == "LpPool")
    return overlapped_length(ops::window_of(call));
  if (op == "ConvTranspose") return overlapped_length(ops::mirrored_window(call));
  if (op == "Slice") return reversed_length(call);
  if (op == "ReverseSequence") return call.shape(0)[call.node.integer("time_axis", 0)];
  if (op == "LRN" && call.node.integer("size") > 1) return call.shape(0)[1];
  int64_t length = 1;
  for (const int64_t axis :
       op == "MeanVarianceNormalization" ? call.node.integers("axes", {0, 2, 3}) : Ints{})
    length *= ops::lanes_along(call.shape(0), axis).length;
  return length;
}

// One value at both batch sizes.
struct Twins {
  passes::ValueId id;  // in the smaller program
  const Tensor& smaller;
  const Tensor& larger;

  bool grows() const { return smaller.count() != larger.count(); }
  // A constant follows from shapes alone, and holds no example.
  bool is_constant() const { return smaller.has_data() || larger.has_data(); }
  bool holds_rows() const { return grows() && !is_constant(); }
};

// The axis that follows the batch, and the elements in one step along it.
struct RowAxis {
  int64_t size;
  int64_t step;
};

std::optional<RowAxis> sole_growing_axis(const Twins& value) {
  const Shape& a = value.smaller.shape();
  const Shape& b = value.larger.shape();
  if (a.size() != b.size() || !value.holds_rows() || value.smaller.count() == 0)
    return std::nullopt;
  const auto [ours, theirs] = std::mismatch(a.begin(), a.end(), b.begin());
  if (!std::equal(ours + 1, a.end(), theirs + 1)) return std::nullopt;
  return RowAxis{*ours, size_between(a, ours - a.begin() + 1, a.size())};
}

// Follows the examples through a program's operations, in order.
class RowTracer {
 public:
  RowTracer(const passes::Program& smaller, const passes::Program& larger)
      : smaller_(smaller),
        larger_(larger),
        batch_(smaller.tensor(smaller.inputs[0]).shape()[0]),
        larger_batch_(larger.tensor(larger.inputs[0]).shape()[0]) {}

  bool mixes(const passes::Operation& operation, const passes::Operation& twin) {
    const std::vector<Twins> inputs = pair_up(operation.inputs, twin.inputs);
    const std::vector<Twins> outputs = pair_up(operation.outputs, twin.outputs);
    if (std::none_of(inputs.begin(), inputs.end(), std::mem_fn(&Twins::holds_rows))) return false;
    const auto is_proportional = [&](const Twins& value) {
      return value.smaller.count() % batch_ == 0 && value.larger.count() % larger_batch_ == 0 &&
             value.smaller.count() / batch_ == value.larger.count() / larger_batch_;
    };
    if (std::none_of(outputs.begin(), outputs.end(), is_proportional)) return true;
    if (ops::operator_of(*operation.node).kind == ops::Kind::views)
      return scatters(inputs[0], outputs[0]);
    for (const Twins& output : outputs) hand_on_run(inputs, output);
    return joint_length(smaller_.call(operation)) != joint_length(larger_.call(twin));
  }

 private:
  std::vector<Twins> pair_up(const std::vector<passes::ValueId>& ours,
                             const std::vector<passes::ValueId>& theirs) const {
    std::vector<Twins> values;
    for (size_t i = 0; i < ours.size(); ++i) {
      if (ours[i] != passes::kNoValue)
        values.push_back({ours[i], smaller_.tensor(ours[i]), larger_.tensor(theirs[i])});
    }
    return values;
  }

  // How many neighbours along the growing axis belong to one example: T if it merges [batch, T],
  // and 1 if it merges [T, batch]. 0 if that is not known.
  int64_t run_of(const Twins& value, const RowAxis& axis) const {
    if (axis.size == batch_) return 1;
    const auto found = runs_.find(value.id);
    return found == runs_.end() ? 0 : found->second;
  }

  // Whether a new shape leaves the examples on no single axis, as [batch, 4] to [4, batch] does.
  bool scatters(const Twins& input, const Twins& output) {
    const std::optional<RowAxis> from = sole_growing_axis(input);
    const std::optional<RowAxis> to = sole_growing_axis(output);
    const int64_t elements = from ? run_of(input, *from) * from->step : 0;
    if (elements == 0 || !to) return false;
    const int64_t run = elements / to->step;
    runs_[output.id] = run;
    return elements % to->step != 0 || to->size / batch_ % run != 0;
  }

  // A merged axis keeps its order, unless a constant that follows the batch may have reordered it.
  void hand_on_run(const std::vector<Twins>& inputs, const Twins& output) {
    const std::optional<RowAxis> to = sole_growing_axis(output);
    const auto may_reorder = [](const Twins& value) {
      return value.is_constant() && value.grows();
    };
    if (!to || std::any_of(inputs.begin(), inputs.end(), may_reorder)) return;
    for (const Twins& input : inputs) {
      const std::optional<RowAxis> from = sole_growing_axis(input);
      if (!from) continue;
      const int64_t run = from->size == to->size ? run_of(input, *from) : 0;
      int64_t& known = runs_.try_emplace(output.id, run).first->second;
      if (known != run) known = 0;
    }
  }

  const passes::Program& smaller_;
  const passes::Program& larger_;
  int64_t batch_;
  int64_t larger_batch_;
  std::map<passes::ValueId, int64_t> runs_;
};

}  // namespace

const Node* first_to_mix_rows(const passes::Program& smaller, const passes::Program& larger) {
  if (smaller.inputs.empty()) return nullptr;
  std::map<const Node*, const passes::Operation*> twins;
  for (const passes::Operation& operation : larger.operations) twins[operation.node] = &operation;
  RowTracer tracer(smaller, larger);
  for (const passes::Operation& operation : smaller.operations) {
    const passes::Operation* twin = twins[operation.node];
    if (twin != nullptr && tracer.mixes(operation, *twin)) return operation.node;
  }
  return nullptr;
}

}  // namespace ferry::runtime
