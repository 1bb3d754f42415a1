#include "worker/placer.h"

#include <algorithm>
#include <set>

#include "core/progress.h"
#include "cpu/kernels/pairs.h"
#include "cpu/trees/wide_backend.h"
#include "passes/exact_splits.h"
#include "worker/devices.h"
#include "worker/example.h"
#include "worker/log.h"
#include "worker/trust.h"

namespace ferry::worker {
namespace {

using runtime::Finding;

[[noreturn]] void refuse(const Finding& finding, int64_t needed = -1, int64_t available = -1) {
  Error error(finding.status == "memory" ? ErrorKind::memory : ErrorKind::device, finding.reason);
  error.remedy = finding.remedy + " Or use `device = \"auto\"`.";
  error.bytes_needed = needed;
  error.bytes_free = available;
  error.on_gpu = true;
  throw std::move(error);
}

std::string operators_without_kernels(const runtime::Platform& platform,
                                      const std::vector<const runtime::Plan*>& plans) {
  std::set<std::string> names;
  for (const runtime::Plan* plan : plans) {
    for (const passes::Operation& operation : plan->program().operations) {
      if (operation.nest || !platform.has_kernel_for(plan->program().call(operation)))
        names.insert(operation.node->op);
    }
  }
  return join({names.begin(), names.end()}, ", ");
}

Finding lack_of_kernels(const std::string& operators, bool gpu_takes_some) {
  return {"operators",
          cat({"ferry has no GPU kernel for this model's ", operators, ", so the CPU runs ",
               gpu_takes_some ? "those layers." : "it."}),
          "`ferry_profile()` shows what that costs."};
}

const char* describe_rounding(cpu::Rounding rounding) {
  if (!rounding.to_bfloat16) return "float32";
  return rounding.pair_kernels != nullptr ? "bfloat16 weights and products" : "bfloat16 weights";
}

}  // namespace

Placer::Placer(const Model& model, std::shared_ptr<const Graph> graph, Settings settings,
               runtime::MemoryBudget budget)
    : model_(model),
      graph_(std::move(graph)),
      settings_(std::move(settings)),
      budget_(std::move(budget)) {
  if (settings_.precision == "double") {
    log_line({"Using the CPU: the float64 reference path."});
  } else {
    // Winograd's weights make a model up to five times as large, so they are allowed only if twice
    // that would fit.
    const bool is_roomy = std::min(budget_.limit, budget_.free_now()) / 10 > budget_.fixed;
    const cpu::Kernels& kernels = *cpu::usable_kernels().front();
    // What feeds a tree's splits must keep the type that the model declares.
    const bool rounds = settings_.precision == "bfloat16" && !passes::has_splits(*graph_);
    cpu_ = new_cpu(is_roomy ? cpu::Packing::roomy : cpu::Packing::compact,
                   {rounds, rounds ? cpu::pair_kernels_for(kernels) : nullptr});
    log_line({"Using the CPU: ", describe_rounding(cpu_->rounding()), ", ", kernels.name,
              " kernels, ", threads(), threads() == 1 ? " thread." : " threads."});
  }
  engine_ = cpu_engine();
  finding_ = {"chosen", cpu_ ? "The CPU was asked for." : "Double precision runs on the CPU.", ""};
}

std::shared_ptr<cpu::CpuBackend> Placer::new_cpu(cpu::Packing packing,
                                                 cpu::Rounding rounding) const {
  return std::make_shared<cpu::CpuBackend>(*cpu::usable_kernels().front(), settings_.threads,
                                           packing, rounding);
}

double Placer::tolerance() const {
  if (!cpu_) return 1e-9;
  // Rounded weights are the same in every run. Rounded inputs may fall either way.
  const bool rounds_inputs =
      uses_gpu() ? gpu_rounds()
                 : settings_.precision == "tf32" || cpu_->rounding().pair_kernels != nullptr;
  return trusted_error(rounds_inputs);
}

// What feeds a tree's splits must keep the type that the model declares.
bool Placer::uses_half() const {
  return settings_.precision == "half" && !passes::has_splits(*graph_);
}

std::unique_ptr<runtime::Engine> Placer::cpu_engine() const {
  return cpu_ ? fast_engine({}, cpu_, budget_)
              : std::make_unique<runtime::Engine>(graph_, Backends{}, Precision::float64, budget_);
}

std::unique_ptr<runtime::Engine> Placer::fast_engine(Backends before_cpu,
                                                     const std::shared_ptr<cpu::CpuBackend>& cpu,
                                                     const runtime::MemoryBudget& budget) const {
  const bool is_mixed = passes::has_splits(*graph_);
  before_cpu.push_back(cpu);
  if (is_mixed) before_cpu.push_back(std::make_shared<cpu::WideTreesBackend>(cpu));
  return std::make_unique<runtime::Engine>(
      graph_, std::move(before_cpu), is_mixed ? Precision::mixed : Precision::float32, budget);
}

std::unique_ptr<runtime::Engine> Placer::reference_engine() const {
  runtime::MemoryBudget budget = budget_;
  budget.fixed = engine_->memory_held();
  return std::make_unique<runtime::Engine>(graph_, Backends{}, Precision::float64, budget);
}

std::unique_ptr<runtime::Engine> Placer::lean_engine() const {
  runtime::MemoryBudget budget = budget_;
  budget.fixed = engine_->memory_held();
  return cpu_ ? fast_engine({}, new_cpu(cpu::Packing::each_run, {}), budget) : nullptr;
}

void Placer::choose_packing(const Workload& workload) {
  if (!cpu_ || cpu_->packing() == cpu::Packing::roomy || !workload.smallest ||
      packing_chosen_for_ == workload.smallest)
    return;
  // The engine in use is asked if it can be, since the weights that it holds are not free memory.
  const bool was_lean = packs_for_each_run();
  const auto compact = was_lean ? new_cpu(cpu::Packing::compact, cpu_->rounding()) : cpu_;
  const auto other = was_lean || gpu_layers_ ? fast_engine({}, compact, budget_) : nullptr;
  runtime::Engine& engine = other ? *other : *engine_;
  const bool is_lean = !engine.fits(*engine.plan(*workload.smallest));
  packing_chosen_for_ = workload.smallest;
  if (is_lean == was_lean) return;
  cpu_ = is_lean ? new_cpu(cpu::Packing::each_run, cpu_->rounding()) : compact;
  if (!gpu_layers_) engine_ = cpu_engine();
  log_line({is_lean ? "Memory is short: each layer's weights are packed as it runs."
                    : "The weights now stay packed."});
}

runtime::Survey Placer::survey() const {
  progress::set_phase("Looking for a GPU");
  runtime::Survey survey = survey_devices(settings_.executable, settings_.probe_seconds);
  for (runtime::Gpu& gpu : survey.gpus) {
    if (gpu_ && survey_ && gpu.index == gpu_->index()) gpu = survey_->gpus.front();
  }
  return survey;
}

void Placer::find_gpus() {
  runtime::Survey found = survey();
  const std::vector<runtime::Gpu> all = found.gpus;
  if (starts_with(settings_.device, "gpu:") && !all.empty()) {
    const int64_t index = parse_integer(settings_.device.substr(4)).value_or(INT64_MAX);
    found.gpus.clear();
    if (index < static_cast<int64_t>(all.size())) found.gpus.push_back(all[index]);
    found.finding = {
        "no_gpu",
        cat({"There is no ", settings_.device, ": the last GPU is ", all.back().id(), "."}),
        cat({"See `ferry_devices()`. ", found.platform->numbering_advice})};
  }
  survey_ = std::move(found);
}

void Placer::open_gpu(const runtime::Gpu& gpu) {
  progress::set_gpu(gpu.id());
  if (gpu_) return;
  gpu_ = platform().open(settings_.executable, gpu.index);
  if (!gpu_->pin(settings_.shared_memory.data, settings_.shared_memory.bytes))
    log_line({"The system would not pin shared memory, so copies to the GPU are slower."});
}

Finding Placer::no_gpu_finding() const {
  const runtime::Survey& survey = survey_.value();
  if (survey.gpus.empty()) return survey.finding;
  Finding finding = survey.gpus.front().finding;
  for (size_t i = 1; i < survey.gpus.size(); ++i)
    finding.reason += " " + survey.gpus[i].finding.reason;
  return finding;
}

runtime::Engine& Placer::place(const Workload& workload) {
  choose_packing(workload);
  if (!cpu_ || settings_.device == "cpu" || (placed_ && placed_->smallest == workload.smallest))
    return *engine_;
  placed_.reset();
  if (!survey_) find_gpus();
  progress::set_phase("Planning");
  std::vector<runtime::Gpu>& gpus = survey_.value().gpus;
  const runtime::Demand demand =
      gpu_demand(platform(), graph_, workload, std::nullopt, uses_half());
  for (;;) {
    const runtime::Decision decision = runtime::decide_placement(demand, gpus);
    if (decision.gpu == nullptr) {
      if (is_strict()) refuse(no_gpu_finding());
      use_cpu(no_gpu_finding());
      break;
    }
    if (!decision.is_whole && is_strict()) {
      const int64_t needed =
          runtime::with_margin(demand.device_bytes({0, demand.layers}, demand.least_batch));
      refuse(runtime::too_small(*decision.gpu, "the model", needed), needed,
             decision.gpu->free_bytes);
    }
    const std::optional<Finding> objection = adopt(decision, workload);
    if (!objection) {
      describe(decision, demand, workload);
      // A process keeps to one GPU.
      if (gpu_) gpus = {runtime::Gpu(*decision.gpu)};
      break;
    }
    log_line({objection->reason});
    gpus[decision.gpu - gpus.data()].finding = *objection;
    leave_gpu();
  }
  placed_ = workload;
  return *engine_;
}

// Nothing if the engine is now as decided; otherwise, why that GPU cannot be used.
std::optional<Finding> Placer::adopt(const runtime::Decision& decision, const Workload& workload) {
  if (!workload.smallest || decision.layers.size() == 0 || gpu_layers_ == decision.layers)
    return std::nullopt;
  const runtime::Gpu& gpu = *decision.gpu;
  runtime::MemoryBudget budget = budget_;
  budget.fixed += gpu.host_bytes;
  budget.device_limit = runtime::without_margin(gpu.free_bytes);
  const auto backend = platform().make_backend(*graph_, decision.layers);
  if (uses_half()) backend->use_half();
  use_cpu(finding_);
  engine_ = cpu_engine();  // frees the weights that an earlier shape had packed
  // Beside a GPU, and as its judge, the CPU keeps to float32.
  const auto single = cpu_->rounding().to_bfloat16 ? new_cpu(cpu_->packing(), {}) : cpu_;
  auto engine = fast_engine({backend}, single, budget);
  const std::shared_ptr<runtime::Plan> plan = engine->plan(*workload.smallest);
  if (plan->needs().device() == 0) return std::nullopt;
  if (!engine->fits(*plan)) {
    const Error error =
        engine->shortage(cat({"In host memory, using ", gpu.id()}), engine->memory_for(*plan));
    return Finding{"memory", error.message, error.remedy};
  }
  progress::set_phase("Checking the GPU");
  open_gpu(gpu);
  backend->use(gpu_);
  const bool is_new =
      std::find(trusted_.begin(), trusted_.end(), decision.layers) == trusted_.end();
  if (is_new) {
    // The judge is the fast CPU path, or the reference path if there is no room to pack the
    // weights.
    std::unique_ptr<runtime::Engine> judge = fast_engine({}, single, budget_);
    if (!judge->fits(*judge->plan(*workload.smallest))) judge = reference_engine();
    if (auto objection = check_gpu(*engine, *judge, example_inputs(model_, *workload.smallest),
                                   uses_half(), gpu, platform()))
      return objection;
    trusted_.push_back(decision.layers);
  }
  // TF32 is allowed only after that check, since its own error would hide a small fault.
  const bool uses_tf32 = settings_.precision == "tf32";
  backend->allow_tf32(uses_tf32);
  engine_ = std::move(engine);
  gpu_layers_ = decision.layers;
  plan_check_.emplace(
      *engine_, [this] { return lean_engine(); }, gpu_rounds());
  if (is_new && !uses_tf32) plan_check_->note_passed(*workload.smallest);
  log_line({"Using ", gpu.title(), ": ",
            uses_tf32     ? "TF32"
            : uses_half() ? "half precision"
                          : "float32",
            ". It gave the CPU's answer."});
  return std::nullopt;
}

void Placer::vouch_for(runtime::Plan& plan, const runtime::RowModel* rows,
                       const PlanCheck::Sampler& sample) {
  if (!plan_check_) return;
  const auto made_up = [this](const std::vector<Shape>& shapes) {
    return example_inputs(model_, shapes);
  };
  const std::optional<double> error =
      plan_check_->failure_of(plan, rows, sample ? sample : made_up);
  if (!error) return;
  const Shape& shape = plan.program().tensor(plan.program().inputs.at(0)).shape();
  throw runtime::Mismatch(survey_.value().gpus.front(), platform(),
                          cat({"an input of shape ", format_shape(shape)}), *error);
}

std::optional<OpenGpu> Placer::claim_gpu() {
  if (!cpu_ || settings_.device == "cpu") return std::nullopt;
  if (!survey_) find_gpus();
  std::vector<runtime::Gpu>& gpus = survey_.value().gpus;
  const runtime::Gpu* best = runtime::roomiest(gpus);
  if (best == nullptr && is_strict()) refuse(no_gpu_finding());
  use_cpu(best != nullptr ? best->finding : no_gpu_finding());
  placed_.reset();
  if (best == nullptr) return std::nullopt;
  gpus = {runtime::Gpu(*best)};
  open_gpu(gpus.front());
  device_name_ = gpus.front().id();
  return OpenGpu{gpus.front(), &platform(), gpu_};
}

void Placer::describe(const runtime::Decision& decision, const runtime::Demand& demand,
                      const Workload& workload) {
  const runtime::Gpu& gpu = *decision.gpu;
  const bool takes_some =
      workload.smallest ? gpu_layers_ == decision.layers : decision.layers.size() > 0;
  const std::string lacking =
      workload.smallest ? operators_without_kernels(
                              platform(), engine_->stages_of(*engine_->plan(*workload.smallest)))
                        : "";
  const auto needed = [&](int64_t batch) {
    return runtime::with_margin(demand.device_bytes({0, demand.layers}, batch));
  };
  Finding finding;
  if (!decision.is_whole) {
    finding = runtime::too_small(gpu, "the model", needed(demand.least_batch));
    if (takes_some)
      finding.reason += cat({" It runs ", decision.layers.size(), " of the ", demand.layers,
                             " layers, and the CPU the rest."});
  } else if (!lacking.empty()) {
    finding = lack_of_kernels(lacking, takes_some);
  } else {
    finding = gpu.finding;
    finding.reason += cat({workload.smallest ? " The model needs " : " The model's weights need ",
                           format_bytes(needed(decision.batch))});
    finding.reason += decision.batch == demand.wanted_batch
                          ? "."
                          : cat({" with its batch cut from ", demand.wanted_batch, " rows to ",
                                 decision.batch, "."});
  }
  const bool is_split = !decision.is_whole || !lacking.empty();
  if (is_split && !takes_some) return use_cpu(finding);
  finding_ = finding;
  device_name_ = gpu.id() + (is_split ? "+cpu" : "");
}

void Placer::review(const runtime::Plan& plan) {
  if (plan.program().rest) note_plans(engine_->stages_of(plan));
}

void Placer::note_plans(const std::vector<const runtime::Plan*>& plans) {
  if (ends_with(device_name_, "cpu")) return;
  const std::string lacking = operators_without_kernels(platform(), plans);
  if (lacking.empty()) return;
  finding_ = lack_of_kernels(lacking, true);
  device_name_ += "+cpu";
}

void Placer::use_cpu(Finding finding) {
  plan_check_.reset();
  if (gpu_layers_) engine_ = cpu_engine();
  gpu_layers_.reset();
  device_name_ = "cpu";
  finding_ = std::move(finding);
  progress::set_gpu("");
}

void Placer::leave_gpu() {
  use_cpu(finding_);
  trusted_.clear();
  gpu_.reset();
}

Json Placer::report() const {
  const bool falls_back =
      ends_with(device_name_, "cpu") && finding_.status != "chosen" && finding_.status != "no_gpu";
  return Json::object({{"device", device_name_},
                       {"status", finding_.status},
                       {"reason", finding_.reason},
                       {"remedy", finding_.remedy},
                       {"fallback", falls_back}});
}

}  // namespace ferry::worker
