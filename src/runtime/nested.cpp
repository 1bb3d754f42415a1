#include "runtime/nested.h"

#include <algorithm>
#include <cstring>

#include "core/progress.h"
#include "passes/nest.h"
#include "runtime/plan.h"

namespace ferry::runtime {
namespace {

constexpr int64_t kNestAlignment = 64;

// Its workspace has the arena of its bodies, and then two copies of all that is carried. An
// iteration reads one copy, and its results go to the other.
class NestedExecutable final : public Executable {
 public:
  NestedExecutable(const passes::Segment& segment, const std::vector<Backend*>& backends,
                   bool is_for_one_thread)
      : program_(segment.program),
        operation_(program_.operations[segment.first]),
        nest_(*operation_.nest) {
    for (const passes::Body& body : nest_.bodies) {
      const SideBySide threads{is_for_one_thread ? 1 : 0};
      const Needs& inner =
          plans_.emplace_back(std::make_unique<Plan>(body.program, backends, threads, true))
              ->needs();
      needs_.weights += inner.weights;
      needs_.transient = std::max(needs_.transient, inner.transient);
      needs_.workspace = std::max(needs_.workspace, round_up(inner.workspace, kNestAlignment));
    }
    for (size_t i = 0; i < 2 * nest_.carried; ++i) {
      copy_offsets_.push_back(needs_.workspace);
      needs_.workspace +=
          round_up(program_.stored_bytes(operation_.outputs[i % nest_.carried]), kNestAlignment);
    }
    passes::FusedOperation layer{operation_, program_.call(operation_), {}, {operation_.node}};
    // A check of layers sees one output of each.
    layer.epilogue.output = *std::max_element(
        operation_.outputs.begin(), operation_.outputs.end(),
        [&](auto a, auto b) { return program_.stored_bytes(a) < program_.stored_bytes(b); });
    add_layer(layer);
  }

  Needs needs() const override { return needs_; }

  Effort effort() const override {
    const Effort once = plans_[0]->effort();
    const auto times = static_cast<double>(nest_.is_loop() && !nest_.is_tested ? nest_.most : 1);
    return {once.multiply_adds * times, once.weights_read * times};
  }

  void prepare() override {
    for (const auto& plan : plans_) plan->prepare();
  }

  void start(const Borders& borders, char* workspace, Stopwatch* stopwatch) override {
    progress::set_layer(operation_.label);
    std::vector<Tensor> inputs;
    inputs.reserve(operation_.inputs.size());
    for (const passes::ValueId id : operation_.inputs)
      inputs.push_back(value_at(program_, id, borders));
    nest_.is_loop() ? repeat(inputs, borders, workspace) : choose(inputs, borders, workspace);
    if (stopwatch != nullptr) stopwatch->lap(operation_.node);
  }

 private:
  static bool is_true(const Tensor& condition) { return condition.to_reals()[0] != 0; }

  // Nothing reads an output that has no place.
  void give(size_t output, const Tensor& value, const Borders& borders) const {
    const passes::ValueId id = operation_.outputs[output];
    if (borders[id] != nullptr) program_.stored_at(id, borders[id]).assign(value);
  }

  void choose(const std::vector<Tensor>& inputs, const Borders& borders, char* workspace) const {
    const bool takes_first = is_true(inputs[0]);
    const Plan& plan = *plans_[takes_first ? 0 : 1];
    const passes::Program& body = plan.program();
    Borders inner = plan.borders_in(workspace);
    const size_t first = 1 + (takes_first ? 0 : plans_[0]->program().inputs.size());
    for (size_t i = 0; i < body.inputs.size(); ++i)
      inner[body.inputs[i]] = inputs[first + i].data();
    plan.run_as_body(inner, workspace);
    for (size_t i = 0; i < body.outputs.size(); ++i)
      give(i, value_at(body, body.outputs[i], inner), borders);
  }

  void repeat(const std::vector<Tensor>& inputs, const Borders& borders, char* workspace) const {
    const Plan& plan = *plans_[0];
    const passes::Program& body = plan.program();
    Borders inner = plan.borders_in(workspace);
    const Tensor iteration(DType::i64, {});
    inner[body.inputs[0]] = iteration.data();
    for (size_t i = 0; i < inputs.size(); ++i) inner[body.inputs[1 + i]] = inputs[i].data();
    std::vector<Tensor> constants;  // among the results, as they are stored
    for (const passes::ValueId id : body.outputs) {
      if (body.tensor(id).has_data())
        inner[id] = constants.emplace_back(value_at(body, id, inner)).data();
    }
    int64_t ran = 0;
    Tensor goes_on = Tensor::of_ints({1});
    for (; ran < nest_.most && (!nest_.is_tested || is_true(goes_on)); ++ran, progress::beat()) {
      *iteration.data<int64_t>() = nest_.first + ran;
      plan.run_as_body(inner, workspace);
      if (nest_.is_tested)
        goes_on.assign(body.stored_at(body.outputs.back(), inner[body.outputs.back()]));
      keep_results(ran, inner, borders, workspace);
    }
    for (size_t i = 0; i < nest_.carried; ++i)
      give(i, value_at(body, body.inputs[1 + i], inner), borders);
    if (!nest_.is_tested) return;
    for (size_t i = nest_.carried; i < nest_.carried + nest_.gathered(); ++i) {
      const int64_t bytes = body.stored_bytes(body.outputs[i]);
      if (char* stack = borders[operation_.outputs[i]])
        std::memset(stack + ran * bytes, 0, (nest_.most - ran) * bytes);
    }
    give(operation_.outputs.size() - 2, Tensor::of_ints({ran}), borders);
    give(operation_.outputs.size() - 1, goes_on, borders);
  }

  void keep_results(int64_t iteration, Borders& inner, const Borders& borders,
                    char* workspace) const {
    const passes::Program& body = plans_[0]->program();
    const auto copy_of = [&](size_t i) {
      return workspace + copy_offsets_[iteration % 2 * nest_.carried + i];
    };
    for (size_t i = 0; i < nest_.carried + nest_.gathered(); ++i) {
      const int64_t bytes = body.stored_bytes(body.outputs[i]);
      char* stack = borders[operation_.outputs[i]];
      if (bytes == 0 || (i >= nest_.carried && stack == nullptr)) continue;
      std::memcpy(i < nest_.carried ? copy_of(i) : stack + iteration * bytes,
                  inner[body.outputs[i]], bytes);
    }
    for (size_t i = 0; i < nest_.carried; ++i) inner[body.inputs[1 + i]] = copy_of(i);
  }

  const passes::Program& program_;
  const passes::Operation& operation_;
  const passes::Nest& nest_;
  std::vector<std::unique_ptr<Plan>> plans_;
  Ints copy_offsets_;
  Needs needs_;
};

}  // namespace

std::unique_ptr<Executable> compile_nest(const passes::Segment& segment,
                                         std::vector<Backend*> backends, bool is_for_one_thread) {
  const auto is_gpu = [](const Backend* backend) { return backend->is_gpu(); };
  backends.erase(std::remove_if(backends.begin(), backends.end(), is_gpu), backends.end());
  return std::make_unique<NestedExecutable>(segment, backends, is_for_one_thread);
}

}  // namespace ferry::runtime
