#include "training/machine.h"

#include <algorithm>

#include "core/progress.h"
#include "runtime/reference_backend.h"

namespace ferry::training {

// A tenth of what is free is left for R, as runtime::Engine leaves it.
Machine::Machine(std::shared_ptr<runtime::Backend> backend, runtime::UpdateKernel update,
                 const runtime::MemoryBudget& budget, std::optional<Accelerator> gpu)
    : gpu_(std::move(gpu)),
      update_(update),
      limit_(budget.limit),
      allowance_(std::min(budget.limit, budget.fixed + budget.free_now() / 10 * 9)),
      held_(budget.fixed),
      gpu_allowance_(gpu_ ? runtime::without_margin(gpu_->gpu.free_bytes) : 0) {
  if (backend) backends_.push_back(std::move(backend));
  backends_.push_back(std::make_shared<runtime::ReferenceBackend>());
}

runtime::ThreadPool& Machine::pool() {
  runtime::ThreadPool* threads = backends_.front()->pool();
  return threads != nullptr ? *threads : alone_;
}

passes::Program Machine::program_for(const Graph& graph, const std::vector<Shape>& shapes) const {
  passes::Program program = passes::specialize(graph, shapes, precision());
  if (program.rest) fail(ErrorKind::unsupported, {"The model's shapes depend on the data."});
  return program;
}

std::vector<runtime::Backend*> Machine::cpu_backends() const {
  std::vector<runtime::Backend*> backends;
  backends.reserve(backends_.size());
  for (const auto& backend : backends_) backends.push_back(backend.get());
  return backends;
}

std::unique_ptr<runtime::Plan> Machine::plan(const Graph& graph, const std::vector<Shape>& shapes,
                                             const Residents& residents) const {
  passes::Program program = program_for(graph, shapes);
  std::vector<runtime::Backend*> backends = cpu_backends();
  if (gpu_) backends.insert(backends.begin(), gpu_->backend.get());
  std::vector<passes::ValueId> may_reside;
  for (size_t i = 0; i < residents.gradients.size(); ++i) {
    may_reside.push_back(program.inputs.at(residents.first_input + i));
    // A value that is the gradient of several weights cannot lie in all their places.
    const passes::ValueId gradient = program.outputs.at(residents.first_output + i);
    if (residents.gradients[i].has_data() &&
        std::count(program.outputs.begin(), program.outputs.end(), gradient) == 1)
      may_reside.push_back(gradient);
  }
  return std::make_unique<runtime::Plan>(std::move(program), backends, runtime::SideBySide{}, true,
                                         may_reside);
}

std::unique_ptr<runtime::Plan> Machine::plan_on_cpu(const Graph& graph,
                                                    const std::vector<Shape>& shapes) const {
  return std::make_unique<runtime::Plan>(program_for(graph, shapes), cpu_backends(),
                                         runtime::SideBySide{}, true);
}

// The memory that a larger plan ran in is kept only while there is room for it.
void Machine::make_room_for(runtime::Plan& plan) {
  const runtime::Needs& needs = plan.needs();
  const bool is_too_large = arena_bytes_ > std::max(needs.workspace, spare() - needs.transient);
  if (!arena_ || arena_bytes_ < needs.workspace || is_too_large) {
    arena_.reset();
    arena_ = os::allocate_pages(needs.workspace);
    arena_bytes_ = needs.workspace;
  }
  if (needs.device_workspace > 0 &&
      gpu_arena_bytes_ > std::max(needs.device_workspace, spare_on_gpu())) {
    plan.abandon();
    gpu_arena_bytes_ = 0;
  }
  gpu_arena_bytes_ = std::max(gpu_arena_bytes_, needs.device_workspace);
}

std::vector<Tensor> Machine::run(runtime::Plan& plan, std::vector<Tensor> inputs,
                                 const Residents& residents) {
  make_room_for(plan);
  plan.prepare();
  const passes::Program& program = plan.program();
  runtime::Borders borders = plan.borders_in(arena_.get());
  // What the CPU must read or make goes by way of the host.
  for (size_t i = 0; i < residents.gradients.size(); ++i) {
    Tensor& weight = inputs.at(residents.first_input + i);
    if (!plan.is_resident(program.inputs[residents.first_input + i])) weight = from_gpu(weight);
    const passes::ValueId gradient = program.outputs[residents.first_output + i];
    if (plan.is_resident(gradient)) borders[gradient] = residents.gradients[i].data();
  }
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
  for (size_t i = 0; i < residents.gradients.size(); ++i) {
    const Tensor& place = residents.gradients[i];
    Tensor& gradient = outputs[residents.first_output + i];
    if (place.has_data() && gradient.data() != place.data())
      gpu_.value().device->write(place.data(), gradient.data(), place.bytes());
    gradient = place;
  }
  return outputs;
}

Tensor Machine::from_gpu(const Tensor& resident) const {
  Tensor copy(resident.dtype(), resident.shape());
  gpu_.value().device->read(copy.data(), resident.data(), resident.bytes());
  progress::beat();
  return copy;
}

Error Machine::shortage(std::string_view subject, int64_t more) const {
  return allowance_error(subject, held_ + more, allowance_, limit_);
}

void Machine::hold(int64_t bytes, std::string_view subject) {
  if (bytes > spare()) throw shortage(subject, bytes);
  held_ += bytes;
  if (arena_bytes_ > spare()) arena_.reset();
}

Error Machine::shortage_on_gpu(std::string_view subject, int64_t more) const {
  const runtime::Gpu& gpu = gpu_.value().gpu;
  Error error = memory_error(cat({subject, " on ", gpu.title()}),
                             runtime::with_margin(held_on_gpu_ + more), gpu.free_bytes);
  error.remedy = "End other programs that use the GPU, or train fewer `layers`.";
  error.on_gpu = true;
  return error;
}

void Machine::hold_on_gpu(int64_t bytes, std::string_view subject) {
  if (bytes > spare_on_gpu()) throw shortage_on_gpu(subject, bytes);
  held_on_gpu_ += bytes;
}

}  // namespace ferry::training
