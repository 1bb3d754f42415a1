// Which GPUs this machine has, and what stands in the way of using each.
#pragma once

#include "core/json.h"
#include "runtime/placement.h"

namespace ferry::cuda {

struct Survey {
  std::vector<runtime::Gpu> gpus;
  runtime::Finding finding;  // why there are none, if so

  bool has_plugin = false;
  // These are known only once the plug-in has been opened. See FerryPlatform.
  int toolkit = 0;
  int driver = 0;
  std::vector<int64_t> architectures;
};

// FERRY_CUDA_PLUGIN, or else the one that is installed beside the worker's executable.
std::string plugin_path(const std::string& worker);

// Takes at most `seconds`. On a machine without a driver, it starts no process.
Survey survey_gpus(const std::string& worker, double seconds);

}  // namespace ferry::cuda
