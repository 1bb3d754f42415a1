// Puts the worker's model on a device, and can say why there.
#pragma once

#include "channel/channel.h"
#include "cpu/cpu_backend.h"
#include "worker/plan_check.h"
#include "worker/workload.h"

namespace ferry::worker {

struct Settings {
  std::string executable;  // the worker's
  std::string device;      // as ferry_load() takes them
  std::string precision;
  int threads = 1;
  double probe_seconds = 0;
  channel::Room shared_memory{};  // which a GPU copies from and to
};

// A GPU that this process has open.
struct OpenGpu {
  runtime::Gpu gpu;
  const runtime::Platform* platform;
  std::shared_ptr<runtime::Device> device;
};

class Placer {
 public:
  Placer(const Model& model, std::shared_ptr<const Graph> graph, Settings settings,
         runtime::MemoryBudget budget);

  int threads() const { return cpu_ ? cpu_->threads() : 1; }

  // The CPU's threads, wherever the model is placed. Null in double precision.
  runtime::ThreadPool* pool() const { return cpu_ ? &cpu_->all_threads() : nullptr; }

  // Decides anew whenever the workload changes. If a GPU was asked for by name, anything short of
  // the whole model on it is an error.
  runtime::Engine& place(const Workload& workload);

  // Whether place() would have a choice of devices to make for this workload.
  bool might_move(const Workload& workload) const {
    return survey_ && !survey_->gpus.empty() &&
           !(placed_ && placed_->smallest == workload.smallest);
  }

  // Call before each run of one of engine()'s plans. Throws a runtime::Mismatch unless a GPU gives
  // the CPU's answer with it, on what `sample` makes or else on made-up inputs.
  void vouch_for(runtime::Plan& plan, const runtime::RowModel* rows,
                 const PlanCheck::Sampler& sample = nullptr);

  // In place of place(), for a caller that makes its own plans. Nothing if the CPU is to be used.
  std::optional<OpenGpu> claim_gpu();
  void note_plans(const std::vector<const runtime::Plan*>& plans);

  // After a staged plan has run, which shows the operators of its later stages.
  void review(const runtime::Plan& plan);

  // As last placed; at first, on the CPU.
  runtime::Engine& engine() { return *engine_; }
  const std::string& device() const { return device_name_; }
  bool uses_gpu() const { return device_name_ != "cpu"; }
  Json report() const;

  const Settings& settings() const { return settings_; }
  const runtime::MemoryBudget& budget() const { return budget_; }

  // Whether a GPU runs it, or would, in half precision.
  bool uses_half() const;

  // How far rounding may move an answer from one batch to another, as a relative error.
  double tolerance() const;

  // That of most weights, once the CPU has packed them.
  DType packed_type() const {
    return cpu_ && cpu_->rounding().to_bfloat16 ? DType::bf16 : DType::f32;
  }

  // Engines of the caller's own. The reference one counts what engine() holds as taken.
  std::unique_ptr<runtime::Engine> cpu_engine() const;
  std::unique_ptr<runtime::Engine> reference_engine() const;
  // In float32 on the CPU, with next to no memory of its own. Null in double precision.
  std::unique_ptr<runtime::Engine> lean_engine() const;

  // Weights stay packed if one example of the workload then fits. Otherwise each layer's are packed
  // as it runs. place() calls this.
  void choose_packing(const Workload& workload);
  bool packs_for_each_run() const { return cpu_ && cpu_->packing() == cpu::Packing::each_run; }

  // A fresh look, in which the memory that this worker holds counts as free.
  runtime::Survey survey() const;

 private:
  using Backends = std::vector<std::shared_ptr<runtime::Backend>>;

  std::shared_ptr<cpu::CpuBackend> new_cpu(cpu::Packing packing, cpu::Rounding rounding) const;
  std::unique_ptr<runtime::Engine> fast_engine(Backends before_cpu,
                                               const std::shared_ptr<cpu::CpuBackend>& cpu,
                                               const runtime::MemoryBudget& budget) const;
  bool is_strict() const { return settings_.device != "auto"; }
  const runtime::Platform& platform() const { return *survey_.value().platform; }
  bool gpu_rounds() const { return settings_.precision == "tf32" || uses_half(); }
  void find_gpus();
  void open_gpu(const runtime::Gpu& gpu);
  runtime::Finding no_gpu_finding() const;
  std::optional<runtime::Finding> adopt(const runtime::Decision& decision,
                                        const Workload& workload);
  void describe(const runtime::Decision& decision, const runtime::Demand& demand,
                const Workload& workload);
  void use_cpu(runtime::Finding finding);
  void leave_gpu();

  const Model& model_;
  std::shared_ptr<const Graph> graph_;
  Settings settings_;
  runtime::MemoryBudget budget_;
  std::shared_ptr<cpu::CpuBackend> cpu_;  // null in double precision
  std::optional<std::vector<Shape>> packing_chosen_for_;

  std::optional<runtime::Survey> survey_;  // cut down to the GPUs that may be used
  std::shared_ptr<runtime::Device> gpu_;
  std::optional<runtime::LayerRange> gpu_layers_;  // of the engine, if it is on the GPU
  std::vector<runtime::LayerRange> trusted_;
  std::unique_ptr<runtime::Engine> engine_;
  std::optional<PlanCheck> plan_check_;  // of the engine, if it is on the GPU

  std::optional<Workload> placed_;
  std::string device_name_ = "cpu";
  runtime::Finding finding_;
};

}  // namespace ferry::worker
