#include "runtime/reference_backend.h"

#include <algorithm>
#include <map>

#include "core/progress.h"
#include "passes/exact_splits.h"
#include "passes/storage.h"

namespace ferry::runtime {
namespace {

using passes::kNoValue;
using passes::ValueId;

class ReferenceExecutable final : public Executable {
 public:
  explicit ReferenceExecutable(const passes::Segment& segment)
      : segment_(segment),
        program_(segment.program),
        feeds_split_(program_.marks(passes::feeds_splits)) {
    for (const passes::FusedOperation& fused : passes::fuse_operations(segment, nullptr))
      add_layer(fused);
  }

  // An upper bound. Besides the live values, a kernel may widen each input, and then reorder or
  // unfold it.
  Needs needs() const override {
    std::map<ValueId, int64_t> live;
    int64_t live_bytes = 0;
    int64_t peak = 0;
    for (size_t i = segment_.first; i < segment_.last; ++i) {
      const passes::Operation& operation = program_.operations[i];
      for (const ValueId id : operation.outputs) live_bytes += live[id] = wide_bytes(id);
      int64_t copies = 0;
      for (const ValueId id : operation.inputs) copies += id == kNoValue ? 0 : 2 * wide_bytes(id);
      peak = std::max(peak, live_bytes + copies);
      for_each_finished(i, [&](ValueId id) { live_bytes -= std::exchange(live[id], 0); });
    }
    return {0, 0, peak};
  }

  void prepare() override {}

  void start(const Borders& borders, char* /*workspace*/, Stopwatch* stopwatch) override {
    std::map<ValueId, Tensor> live;
    for (size_t i = segment_.first; i < segment_.last; ++i) {
      const passes::Operation& operation = program_.operations[i];
      progress::set_layer(operation.label);
      ops::Call call = program_.call(operation);
      for (size_t j = 0; j < call.inputs.size(); ++j) {
        if (!call.has(j) || call.inputs[j].has_data()) continue;
        const auto found = live.find(operation.inputs[j]);
        call.inputs[j] = found != live.end() ? found->second : border(borders, operation.inputs[j]);
        if (feeds_split_[operation.inputs[j]])
          call.inputs[j] = call.inputs[j].converted(program_.tensor(operation.inputs[j]).dtype());
      }
      const ops::Types types = program_.output_types(operation);
      ops::Outputs outputs;
      for (const TensorType& type : types)
        outputs.emplace_back(passes::storage_type(type.dtype, Precision::float64), type.shape);
      in_layer(operation.label, [&] { ops::evaluate(call, types, outputs); });
      for (size_t j = 0; j < outputs.size(); ++j) {
        const ValueId id = operation.outputs[j];
        if (segment_.exports(id)) border(borders, id).assign(outputs[j]);
        live[id] = outputs[j];
      }
      for_each_finished(i, [&](ValueId id) { live.erase(id); });
      if (stopwatch != nullptr) stopwatch->lap(operation.node);
    }
  }

 private:
  int64_t wide_bytes(ValueId id) const { return program_.tensor(id).count() * 8; }

  Tensor border(const Borders& borders, ValueId id) const {
    return program_.stored_at(id, borders[id]);
  }

  // Visits the values that no operation reads after number `index`.
  template <class Visit>
  void for_each_finished(size_t index, Visit visit) const {
    const passes::Operation& operation = program_.operations[index];
    for (const auto* ids : {&operation.inputs, &operation.outputs}) {
      for (const ValueId id : *ids) {
        if (id != kNoValue &&
            (program_.values[id].readers.empty() || program_.values[id].readers.back() == index))
          visit(id);
      }
    }
  }

  passes::Segment segment_;
  const passes::Program& program_;
  const std::vector<bool>& feeds_split_;
};

}  // namespace

std::unique_ptr<Executable> ReferenceBackend::compile(const passes::Segment& segment) {
  return std::make_unique<ReferenceExecutable>(segment);
}

}  // namespace ferry::runtime
