#include "runtime/engine.h"

#include <algorithm>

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

}  // namespace

Engine::Engine(std::shared_ptr<const Graph> graph, std::vector<std::unique_ptr<Backend>> backends,
               Precision precision, MemoryBudget budget)
    : graph_(std::move(graph)),
      backends_(std::move(backends)),
      precision_(precision),
      budget_(std::move(budget)) {
  backends_.push_back(std::make_unique<ReferenceBackend>(precision));
}

std::shared_ptr<Plan> Engine::plan(const std::vector<Shape>& input_shapes) {
  const auto found = std::find_if(plans_.begin(), plans_.end(),
                                  [&](const auto& entry) { return entry.first == input_shapes; });
  if (found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
    return found->second;
  }
  // Plans that were only looked at would push out those in use.
  plans_.remove_if([](const auto& entry) { return !entry.second->is_prepared(); });
  std::vector<Backend*> backends;
  for (const auto& backend : backends_) backends.push_back(backend.get());
  plans_.emplace_front(
      input_shapes,
      std::make_shared<Plan>(passes::specialize(*graph_, input_shapes), backends, precision_));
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
  return memory_for(plan) <= (allocates ? allowance() : budget_.limit);
}

void Engine::require_fit(const Plan& plan, std::string_view subject) const {
  if (!fits(plan)) fail_memory(subject, memory_for(plan), allowance());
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

void Engine::run(Plan& plan, Feed& feed) {
  prepare(plan);
  if (!arena_) {
    arena_ = os::allocate_pages(plan.needs().workspace);
    arena_bytes_ = plan.needs().workspace;
  }
  plan.run(arena_.get(), feed);
}

std::vector<Tensor> Engine::run(const std::vector<Tensor>& inputs) {
  std::vector<Shape> shapes;
  shapes.reserve(inputs.size());
  for (const Tensor& input : inputs) shapes.push_back(input.shape());
  const std::shared_ptr<Plan> whole = plan(shapes);
  require_fit(*whole, "Running the model");
  TensorFeed feed(inputs);
  run(*whole, feed);
  return std::move(feed.outputs);
}

}  // namespace ferry::runtime
