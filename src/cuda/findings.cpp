#include "cuda/findings.h"

#include "core/text.h"
#include "os/system.h"

namespace ferry::cuda::findings {
namespace {

constexpr const char* kReinstall =
    "Install the CUDA toolkit, 12 or 13, and then reinstall ferry with `FERRY_CUDA=yes`.";

std::string version_text(int version) { return cat({version / 1000, ".", version % 1000 / 10}); }
std::string capability_text(int64_t capability) {
  return cat({capability / 10, ".", capability % 10});
}
const char* also_without_cuda(const Survey& survey) {
  return survey.has_plugin ? "" : " This ferry was also built without CUDA.";
}

}  // namespace

std::optional<Finding> wrong_system() {
  switch (os::this_system()) {
    case os::System::windows:
      return Finding{"no_gpu",
                     "ferry cannot use a GPU on Windows: CUDA needs Microsoft's compiler, which "
                     "Rtools lacks.",
                     "For an NVIDIA GPU, install R and ferry in WSL 2."};
    case os::System::macos:
      return Finding{"no_gpu", "ferry cannot use a GPU on macOS, which has no CUDA.",
                     "For a GPU, use Linux on a machine that has one from NVIDIA."};
    default: return std::nullopt;
  }
}

Finding no_gpu(const Survey& survey) {
  return {"no_gpu", cat({"No NVIDIA GPU was found.", also_without_cuda(survey)}),
          "For a GPU, use a machine that has one. Start a container with `--gpus all`."};
}

Finding no_driver(const Survey& survey) {
  if (survey.driver > 0) {
    return {"no_driver", "An NVIDIA GPU is present, but the installed driver does not run it.",
            "Check `nvidia-smi`. The driver's kernel module may not be loaded, or the GPU may be "
            "older than the driver supports."};
  }
  return {"no_driver",
          cat({"An NVIDIA GPU is present, but no driver is installed.", also_without_cuda(survey)}),
          cat({"Install NVIDIA's driver, and check it with `nvidia-smi`. Start a container with "
               "`--gpus all`.",
               survey.has_plugin ? "" : " ", survey.has_plugin ? "" : kReinstall})};
}

Finding no_cuda() {
  return {"no_cuda", "An NVIDIA GPU is present, but this ferry was built without CUDA.",
          kReinstall};
}

Finding unloadable(const std::string& loader_message) {
  const auto mentions = [&](const char* words) {
    return loader_message.find(words) != std::string::npos;
  };
  if (mentions("failed to map") || mentions("cannot map") || mentions("allocate memory")) {
    return {"memory",
            cat({"CUDA's libraries could not be mapped into memory (", loader_message, ")."}),
            "Lift any `ulimit -v`, under which CUDA cannot start. Or move the libraries off a disk "
            "that is mounted `noexec`."};
  }
  if (mentions("libcublas")) {
    return {"no_cublas", cat({"cuBLAS is missing (", loader_message, ")."}),
            "Install that version of cuBLAS, add its folder to `LD_LIBRARY_PATH`, or reinstall "
            "ferry with the toolkit that is here."};
  }
  return {"fault", cat({"ferry's CUDA plug-in cannot be opened (", loader_message, ")."}),
          "Check `FERRY_CUDA_PLUGIN` if it is set, or else reinstall ferry."};
}

Finding hidden(const std::string& variable) {
  return {"hidden",
          cat({"Every GPU is hidden by CUDA_VISIBLE_DEVICES, which is ", quote(variable), "."}),
          "Run `Sys.unsetenv(\"CUDA_VISIBLE_DEVICES\")`, and load the model again."};
}

Finding unanswered(const std::string& who, const std::string& death) {
  if (death.empty()) {
    return {"timeout", who + " did not answer in time.",
            "Check `nvidia-smi`. If it is only slow, raise `options(ferry.probe_timeout)`."};
  }
  return {"fault", cat({who, " crashed the process that tried it (", death, ")."}),
          "Check `nvidia-smi`. Restart the machine, or reinstall the driver."};
}

Finding of_outcome(FerryOutcome outcome, const std::string& error, const std::string& who,
                   const Survey& survey) {
  switch (outcome) {
    case FERRY_OLD_DRIVER:
      if (survey.driver / 1000 >= survey.toolkit / 1000) {
        return {"old_driver",
                cat({"The NVIDIA driver, for CUDA ", version_text(survey.driver),
                     ", lacks something that this build of ferry needs (", error, ")."}),
                "Upgrade the driver, or reinstall ferry with a toolkit that is no newer than it."};
      }
      return {"old_driver",
              cat({"The NVIDIA driver is too old: it supports CUDA ", version_text(survey.driver),
                   ", and ferry was built with CUDA ", version_text(survey.toolkit), "."}),
              cat({"Upgrade the driver (CUDA 12 needs version 525, and 13 needs 580), or reinstall "
                   "ferry with an older toolkit. ",
                   "No driver that new runs a K520 or a K80."})};
    case FERRY_BROKEN_DRIVER:
      return {"broken_driver",
              cat({"The NVIDIA driver is a stub, or its parts do not match (", error, ")."}),
              "Take any `stubs` folder out of `LD_LIBRARY_PATH`. If the driver was just upgraded, "
              "restart the machine."};
    case FERRY_NOT_READY:
      return {"broken_driver",
              cat({"A service that the NVIDIA driver needs is not running (", error, ")."}),
              "GPUs that NVSwitch joins need the fabric manager of the driver's version. Start it "
              "with `systemctl start nvidia-fabricmanager`."};
    case FERRY_BUSY:
      return {"busy", who + " is busy: another process has it in exclusive mode.",
              "End that process, which may be another model's worker, or run `nvidia-smi "
              "--compute-mode=DEFAULT`."};
    case FERRY_OUT_OF_MEMORY:
      return {
          "memory", cat({who, " has too little memory free to start, which takes about 400 MB."}),
          "End the programs that `nvidia-smi` lists. CUDA also cannot start under `ulimit -v`."};
    default:
      return {"fault", cat({who, " failed its trial (", error, ")."}),
              "Check `nvidia-smi`. Restart the machine, or reinstall the driver."};
  }
}

Finding ready(const Gpu& gpu) {
  return {"ready", cat({gpu.title(), " is ready, with ", format_bytes(gpu.free_bytes), " free."}),
          ""};
}

Finding compiled(const Gpu& gpu) {
  return {"compiling",
          cat({gpu.title(), " has compute capability ", capability_text(gpu.capability),
               ", newer than this build, so the driver compiles its kernels. That is slow the "
               "first time."}),
          "Reinstall ferry with a newer CUDA toolkit. Until then, keep `CUDA_CACHE_PATH` (by "
          "default `~/.nv`) writable."};
}

Finding still_compiling(const Gpu& gpu) {
  const Finding cause = compiled(gpu);
  return {"timeout", cause.reason + " It did not finish in time.",
          "Raise `options(ferry.probe_timeout)` to let it finish. " + cause.remedy};
}

Finding architecture(const Gpu& gpu, const Survey& survey) {
  std::vector<std::string> built;
  built.reserve(survey.architectures.size());
  for (const int64_t capability : survey.architectures)
    built.push_back(capability_text(capability));
  return {"architecture",
          cat({gpu.title(), " has the architecture of compute capability ",
               capability_text(gpu.capability), ", and this build, from CUDA ",
               version_text(survey.toolkit), ", has only ", join(built, ", "), "."}),
          gpu.capability < 50
              ? "Neither CUDA 12 nor 13 supports a GPU this old. Use the CPU, or a newer GPU."
          : gpu.capability < 75 ? "Reinstall ferry with CUDA 12, the last that supports this GPU."
                                : "Reinstall ferry on this machine, with a current CUDA toolkit."};
}

}  // namespace ferry::cuda::findings
