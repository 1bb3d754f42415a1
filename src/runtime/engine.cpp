#include "runtime/engine.h"

#include <algorithm>

#include "passes/stopping.h"
#include "runtime/reference_backend.h"

namespace ferry::runtime {
namespace {

class TensorFeed final : public Feed {
 public:
  explicit TensorFeed(const std::vector<Tensor>& inputs) : inputs_(inputs) {}

  void fill_input(size_t index, const Tensor& input, char* /*spare*/) override {
    input.assign(inputs_[index]);
  }

  void take_output(size_t /*index*/, const Tensor& output, char* /*spare*/) override {
    outputs.emplace_back(output.dtype(), output.shape()).assign(output);
  }

  std::vector<Tensor> outputs;

 private:
  const std::vector<Tensor>& inputs_;
};

// Takes its inputs from one feed, and gives its outputs to another.
class JoinedFeed final : public Feed {
 public:
  JoinedFeed(Feed& source, Feed& sink) : source_(source), sink_(sink) {}

  void fill_input(size_t index, const Tensor& input, char* spare) override {
    source_.fill_input(index, input, spare);
  }
  void take_output(size_t index, const Tensor& output, char* spare) override {
    sink_.take_output(index, output, spare);
  }
  void end_batch() override { sink_.end_batch(); }

 private:
  Feed& source_;
  Feed& sink_;
};

}  // namespace

Engine::Engine(std::shared_ptr<const Graph> graph, std::vector<std::shared_ptr<Backend>> backends,
               Precision precision, MemoryBudget budget)
    : graph_(std::move(graph)),
      backends_(std::move(backends)),
      precision_(precision),
      budget_(std::move(budget)) {
  backends_.push_back(std::make_shared<ReferenceBackend>());
}

std::shared_ptr<Plan> Engine::compile(passes::Program program, SideBySide side_by_side) const {
  std::vector<Backend*> backends;
  backends.reserve(backends_.size());
  for (const auto& backend : backends_) backends.push_back(backend.get());
  return std::make_shared<Plan>(std::move(program), backends, side_by_side);
}

std::shared_ptr<Plan> Engine::plan_watching(const std::vector<Shape>& input_shapes,
                                            const std::vector<passes::ValueId>& watched) const {
  passes::Program program = passes::specialize(*graph_, input_shapes, precision_);
  for (const passes::ValueId id : watched) program.values[id].is_output = true;
  program.outputs = watched;
  program.rest = nullptr;
  return compile(std::move(program));
}

std::shared_ptr<Plan> Engine::plan(const std::vector<Shape>& input_shapes,
                                   SideBySide side_by_side) {
  const PlanKey key{input_shapes, side_by_side};
  const auto found = std::find_if(plans_.begin(), plans_.end(),
                                  [&](const auto& entry) { return entry.first == key; });
  if (found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
    return found->second;
  }
  // Plans that were measured but never prepared are dropped, so that they evict none in use.
  plans_.remove_if([](const auto& entry) { return !entry.second->is_prepared(); });
  plans_.emplace_front(
      key, compile(passes::specialize(*graph_, input_shapes, precision_), side_by_side));
  constexpr size_t kPlansKept = 24;
  if (plans_.size() > kPlansKept) plans_.pop_back();
  return plans_.front().second;
}

int64_t Engine::allowance() const {
  // A tenth of what is free is left for R, and for the error in the kernel's own estimate.
  return std::min(budget_.limit, memory_held() + budget_.free_now() / 10 * 9);
}

bool Engine::fits(const Plan& plan) const {
  // Asking the system costs more than predicting a row, so it is asked only if that could matter.
  constexpr int64_t kNegligible = 1 << 20;
  const Needs& needs = plan.needs();
  const bool allocates =
      !plan.is_prepared() || needs.workspace > arena_bytes_ || needs.transient > kNegligible;
  return needs.device() <= budget_.device_limit &&
         memory_for(plan) <= (allocates ? allowance() : budget_.limit);
}

void Engine::require_fit(const Plan& plan, std::string_view subject) const {
  if (plan.needs().device() > budget_.device_limit) {
    Error error =
        memory_error(cat({subject, " on the GPU"}), plan.needs().device(), budget_.device_limit);
    error.on_gpu = true;
    throw std::move(error);
  }
  if (!fits(plan)) throw shortage(subject, memory_for(plan));
}

void Engine::prepare(Plan& plan) {
  // An arena left by a larger plan goes if it would push this one over the limit.
  const int64_t excess = arena_bytes_ - plan.needs().workspace;
  if (excess < 0 || memory_for(plan) + excess > budget_.limit) {
    arena_.reset();
    arena_bytes_ = 0;
  }
  // Other plans are kept only in what is left.
  constexpr int64_t kMostCached = 32 << 20;
  int64_t room = std::min(kMostCached, budget_.limit - memory_for(plan) - (arena_ ? excess : 0));
  plans_.remove_if([&](const auto& entry) {
    return entry.second.get() != &plan && (room -= entry.second->own_bytes()) < 0;
  });
  plan.prepare();
  weight_bytes_ = plan.needs().weights;
}

void Engine::run(Plan& plan, Feed& feed, int64_t batches, Stopwatch* stopwatch) {
  if (!plan.program().rest) return run_plan(plan, feed, batches, stopwatch);
  try {
    for (int64_t batch = 0; batch < batches; ++batch) run_stages(plan, feed, stopwatch);
  } catch (...) {
    computed_bytes_ = 0;
    throw;
  }
}

std::shared_ptr<Plan> Engine::plan_next(const Plan& stopped, std::vector<Tensor>& computed) {
  std::shared_ptr<Plan> plan = compile(passes::resume(stopped.program(), computed));
  computed_bytes_ = 0;
  for (const Tensor& value : computed) computed_bytes_ += value.bytes();
  constexpr std::string_view kSubject = "Running the rest of the model";
  require_fit(*plan, kSubject);
  // Its outputs are copied out of the arena. Asking what is free is slow, so few bytes are let by.
  int64_t leaving = 0;
  for (const passes::ValueId id : plan->program().outputs)
    leaving += plan->program().stored_bytes(id);
  if (leaving > 1 << 20 && memory_for(*plan) + leaving > allowance())
    throw shortage(kSubject, memory_for(*plan) + leaving);
  return plan;
}

void Engine::run_stages(Plan& first, Feed& feed, Stopwatch* stopwatch) {
  std::vector<std::shared_ptr<Plan>> later;
  std::shared_ptr<Plan> latest;
  int64_t room = 4 << 20;  // for the plans of loops, of which there may be no end
  std::vector<Tensor> computed;
  for (Plan* plan = &first;; plan = latest.get()) {
    const passes::Program& program = plan->program();
    {
      std::vector<Tensor> inputs;
      for (size_t i = 0; plan != &first && i < program.inputs.size(); ++i)
        inputs.push_back(computed[program.inputs[i]]);
      TensorFeed between(inputs);
      JoinedFeed joined(plan == &first ? feed : between, program.rest ? between : feed);
      run_plan(*plan, joined, 1, stopwatch);
      if (!program.rest) break;
      computed.resize(program.values.size());
      for (size_t i = 0; i < program.outputs.size(); ++i)
        computed[program.outputs[i]] = between.outputs[i];
    }
    const bool is_looping = passes::stopped_in_loop(program);
    latest = plan_next(*plan, computed);
    if (!is_looping || (room -= latest->own_bytes()) >= 0) later.push_back(latest);
  }
  if (later.empty() || later.back() != latest) later.push_back(latest);
  later_plans_ = std::move(later);
  computed_bytes_ = 0;
}

std::vector<const Plan*> Engine::stages_of(const Plan& plan) const {
  std::vector<const Plan*> stages{&plan};
  for (size_t i = 0; plan.program().rest && i < later_plans_.size(); ++i)
    stages.push_back(later_plans_[i].get());
  return stages;
}

char* Engine::arena_for(Plan& plan) {
  prepare(plan);
  if (!arena_) {
    arena_ = os::allocate_pages(plan.needs().workspace);
    arena_bytes_ = plan.needs().workspace;
  }
  return arena_.get();
}

void Engine::run_plan(Plan& plan, Feed& feed, int64_t batches, Stopwatch* stopwatch) {
  char* arena = arena_for(plan);
  if (stopwatch != nullptr) stopwatch->restart();
  plan.run(arena, feed, batches, stopwatch);
}

std::vector<Tensor> Engine::run(const std::vector<Tensor>& inputs) {
  return run(*plan(shapes_of(inputs)), inputs);
}

std::vector<Tensor> Engine::run(Plan& plan, const std::vector<Tensor>& inputs,
                                Stopwatch* stopwatch) {
  require_fit(plan, "Running the model");
  TensorFeed feed(inputs);
  run(plan, feed, 1, stopwatch);
  return std::move(feed.outputs);
}

DType output_type(const Port& port, const Tensor& stored) {
  return is_float(port.dtype) == is_float(stored.dtype()) ? port.dtype : stored.dtype();
}

std::vector<Shape> shapes_of(const std::vector<Tensor>& tensors) {
  std::vector<Shape> shapes;
  shapes.reserve(tensors.size());
  for (const Tensor& tensor : tensors) shapes.push_back(tensor.shape());
  return shapes;
}

}  // namespace ferry::runtime
