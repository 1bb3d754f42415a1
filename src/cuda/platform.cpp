#include "cuda/platform.h"

#include <cstdlib>

#include "cuda/cuda_backend.h"
#include "cuda/probe.h"
#include "cuda/survey.h"
#include "os/subordinate.h"

namespace ferry::cuda {
namespace {

// The arguments are the plug-in's path and the GPU's index.
int run_as_probe(int parent, const std::vector<std::string>& arguments) {
  if (arguments.size() != 2 || !os::become_subordinate(parent, kReportFd)) return EXIT_FAILURE;
  run_probe(arguments[0], static_cast<int>(parse_integer(arguments[1]).value_or(0)));
  return EXIT_SUCCESS;
}

std::shared_ptr<runtime::DeviceBackend> make_backend(const Graph& graph,
                                                     runtime::LayerRange layers) {
  return std::make_shared<CudaBackend>(graph, layers);
}

std::shared_ptr<runtime::Device> open_device(const std::string& worker, int index) {
  return std::make_shared<Device>(load_plugin(plugin_path(worker)), index);
}

}  // namespace

const runtime::Platform kPlatform{"cuda",
                                  survey_gpus,
                                  run_as_probe,
                                  has_kernel_for,
                                  make_backend,
                                  open_device,
                                  "CUDA_VISIBLE_DEVICES renumbers GPUs from 0.",
                                  "Check the GPU with `nvidia-smi -q -d ECC`."};

}  // namespace ferry::cuda
