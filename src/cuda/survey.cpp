#include "cuda/survey.h"

#include <algorithm>
#include <list>

#include "cuda/findings.h"
#include "cuda/probe.h"
#include "os/environment.h"
#include "os/files.h"
#include "os/library.h"

namespace ferry::cuda {
namespace {

std::string environment_value(const char* name) { return os::variable(name).value_or(""); }

FerryOutcome outcome_in(const Json& report) {
  return static_cast<FerryOutcome>(report.at("outcome").integer());
}

// Whether there is such hardware, with or without a driver. Reads /sys and /dev below `root`.
bool has_nvidia_gpu(const std::string& root) {
  const std::string bus = root + "/sys/bus/pci/devices/";
  for (const std::string& name : os::list_folder(bus)) {
    // NVIDIA's vendor number, and the class of display controllers.
    if (trim(os::read_small_file(bus + name + "/vendor")) == "0x10de" &&
        starts_with(os::read_small_file(bus + name + "/class"), "0x03"))
      return true;
  }
  // A sandbox, WSL or a Jetson shows no such device on a bus.
  for (const std::string& name : os::list_folder(root + "/dev")) {
    if (name == "nvgpu" || (starts_with(name, "nvidia") && parse_integer(name.substr(6))))
      return true;
  }
  return os::kind_of(root + "/usr/lib/wsl/lib/libcuda.so.1") == os::PathKind::file;
}

class Surveyor {
 public:
  Surveyor(const std::string& worker, double seconds)
      : worker_(worker),
        plugin_(plugin_path(worker)),
        is_override_(!environment_value("FERRY_CUDA_PLUGIN").empty()),
        has_hardware_(has_nvidia_gpu(environment_value("FERRY_SYSTEM_ROOT"))),
        deadline_(std::chrono::steady_clock::now() +
                  std::chrono::milliseconds(static_cast<int64_t>(1000 * std::min(seconds, 1e9)))) {}

  Survey run() {
    survey_.has_plugin = os::kind_of(plugin_) == os::PathKind::file;
    survey_.finding = examine_platform();
    // A cloned disk may bring a driver, in any state, to a machine that has no GPU.
    if (survey_.gpus.empty() && !has_hardware_ && !is_override_ &&
        survey_.finding.status != "hidden")
      survey_.finding = findings::no_gpu(survey_);
    return survey_;
  }

 private:
  runtime::Finding examine_platform() {
    const bool is_described = !environment_value("FERRY_SYSTEM_ROOT").empty();
    if (!is_override_ && is_described && !has_hardware_) return findings::no_gpu(survey_);
    // Opening the plug-in loads cuBLAS, which takes up to a second.
    if (!is_override_ && !os::has_library("libcuda.so.1")) return findings::no_driver(survey_);
    if (!is_override_ && !survey_.has_plugin) return findings::no_cuda();
    std::list<Probe> probes;
    const Json report = probes.emplace_back(worker_, plugin_, 0).next_report(deadline_);
    if (report.is_null()) return findings::unanswered("The NVIDIA driver", probes.front().death());
    if (!report["unloadable"].is_null()) return findings::unloadable(report.at("error").string());
    survey_.toolkit = static_cast<int>(report.at("toolkit").integer());
    survey_.driver = static_cast<int>(report.at("driver").integer());
    survey_.architectures = report.at("architectures").integers();
    const FerryOutcome outcome = outcome_in(report);
    if (outcome == FERRY_NO_DEVICE && are_hidden())
      return findings::hidden(environment_value("CUDA_VISIBLE_DEVICES"));
    if (outcome == FERRY_NO_DEVICE || outcome == FERRY_NO_DRIVER)
      return has_hardware_ ? findings::no_driver(survey_) : findings::no_gpu(survey_);
    if (outcome != FERRY_OK)
      return findings::of_outcome(outcome, report.at("error").string(), "CUDA", survey_);

    for (int index = 1; index < report.at("devices").integer(); ++index)
      probes.emplace_back(worker_, plugin_, index);
    for (Probe& probe : probes) {
      runtime::Gpu& gpu = survey_.gpus.emplace_back();
      gpu.index = static_cast<int>(survey_.gpus.size()) - 1;
      if (gpu.index > 0) probe.next_report(deadline_);  // on the platform, again
      gpu.finding = examine_gpu(probe, gpu);
    }
    return {};
  }

  bool are_hidden() const {
    if (!os::variable("CUDA_VISIBLE_DEVICES")) return false;
    const Json report = Probe(worker_, plugin_, kCountAll).next_report(deadline_);
    return !report.is_null() && report["devices"].integer_or(0) > 0;
  }

  runtime::Finding examine_gpu(Probe& probe, runtime::Gpu& gpu) const {
    Json report = probe.next_report(deadline_);
    if (!report.is_null() && outcome_in(report) == FERRY_OK) {
      gpu.name = report.at("name").string();
      gpu.capability = static_cast<int>(report.at("capability").integer());
      gpu.total_bytes = report.at("total").integer();
      report = probe.next_report(deadline_);
    }
    // Machine code serves its own major capability. PTX serves any later one, once it is compiled.
    const std::vector<int64_t>& built = survey_.architectures;
    const bool has_code =
        gpu.capability == 0 || std::any_of(built.begin(), built.end(), [&](int64_t one) {
          return one / 10 == gpu.capability / 10 && one <= gpu.capability;
        });
    const bool compiles = !has_code && !built.empty() && gpu.capability > built.back();
    if (!has_code && !compiles) return findings::architecture(gpu, survey_);
    if (report.is_null()) {
      const std::string death = probe.death();
      return compiles && death.empty() ? findings::still_compiling(gpu)
                                       : findings::unanswered(gpu.title(), death);
    }
    const FerryOutcome outcome = outcome_in(report);
    if (outcome == FERRY_NO_KERNEL) return findings::architecture(gpu, survey_);
    if (outcome != FERRY_OK)
      return findings::of_outcome(outcome, report.at("error").string(), gpu.title(), survey_);
    gpu.free_bytes = report.at("free").integer();
    // The probe has started the driver and cuBLAS, but has loaded few of their kernels.
    constexpr int64_t kForLaterKernels = 256 << 20;
    gpu.host_bytes = report.at("resident").integer() + kForLaterKernels;
    if (runtime::without_margin(gpu.free_bytes) == 0)
      return runtime::too_small(gpu, "any model", runtime::with_margin(0));
    return compiles ? findings::compiled(gpu) : findings::ready(gpu);
  }

  std::string worker_;
  std::string plugin_;
  bool is_override_;
  bool has_hardware_;
  Probe::Deadline deadline_;
  Survey survey_;
};

}  // namespace

std::string plugin_path(const std::string& worker) {
  const std::string chosen = environment_value("FERRY_CUDA_PLUGIN");
  // The loader would look for a bare name among the system's libraries.
  return chosen.empty() ? os::folder_of(worker) + "/ferry-cuda"
                        : os::real_path(chosen).value_or(chosen);
}

Survey survey_gpus(const std::string& worker, double seconds) {
  const std::optional<runtime::Finding> obstacle = findings::wrong_system();
  if (!obstacle) return Surveyor(worker, seconds).run();
  Survey survey;
  survey.finding = *obstacle;
  return survey;
}

}  // namespace ferry::cuda
