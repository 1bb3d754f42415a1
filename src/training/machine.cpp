#include "training/machine.h"

#include <algorithm>

#include "core/progress.h"
#include "runtime/reference_backend.h"

namespace ferry::training {

// A tenth of what is free is left for R, as runtime::Engine leaves it.
Machine::Machine(std::shared_ptr<runtime::Backend> backend, runtime::UpdateKernel update,
                 const runtime::MemoryBudget& budget)
    : update_(update),
      limit_(budget.limit),
      allowance_(std::min(budget.limit, budget.fixed + budget.free_now() / 10 * 9)),
      held_(budget.fixed) {
  if (backend) backends_.push_back(std::move(backend));
  backends_.push_back(std::make_shared<runtime::ReferenceBackend>());
}

runtime::ThreadPool& Machine::pool() {
  runtime::ThreadPool* threads = backends_.front()->pool();
  return threads != nullptr ? *threads : alone_;
}

std::unique_ptr<runtime::Plan> Machine::plan(const Graph& graph,
                                             const std::vector<Shape>& shapes) const {
  std::vector<runtime::Backend*> backends;
  backends.reserve(backends_.size());
  for (const auto& backend : backends_) backends.push_back(backend.get());
  passes::Program program = passes::specialize(graph, shapes, precision());
  if (program.rest) fail(ErrorKind::unsupported, {"The model's shapes depend on the data."});
  return std::make_unique<runtime::Plan>(std::move(program), backends, runtime::SideBySide{}, true);
}

std::vector<Tensor> Machine::run(runtime::Plan& plan, const std::vector<Tensor>& inputs) {
  const runtime::Needs& needs = plan.needs();
  const bool is_too_large = arena_bytes_ > std::max(needs.workspace, spare() - needs.transient);
  if (!arena_ || arena_bytes_ < needs.workspace || is_too_large) {
    arena_.reset();
    arena_ = os::allocate_pages(needs.workspace);
    arena_bytes_ = needs.workspace;
  }
  plan.prepare();
  const passes::Program& program = plan.program();
  runtime::Borders borders = plan.borders_in(arena_.get());
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const passes::ValueId id = program.inputs[i];
    if (inputs.at(i).dtype() != program.stored_type(id) ||
        inputs[i].count() != program.tensor(id).count())
      fail(ErrorKind::crash, {"Input ", i + 1, " is not what its plan was made for."});
    borders[id] = inputs[i].data();
  }
  plan.run_as_body(borders, arena_.get());
  progress::set_layer("");
  std::vector<Tensor> outputs;
  outputs.reserve(program.outputs.size());
  for (const passes::ValueId id : program.outputs)
    outputs.push_back(runtime::value_at(program, id, borders));
  return outputs;
}

Error Machine::shortage(std::string_view subject, int64_t more) const {
  return allowance_error(subject, held_ + more, allowance_, limit_);
}

void Machine::hold(int64_t bytes, std::string_view subject) {
  if (bytes > spare()) throw shortage(subject, bytes);
  held_ += bytes;
  if (arena_bytes_ > spare()) arena_.reset();
}

}  // namespace ferry::training
