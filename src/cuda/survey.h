// Which GPUs this machine has, and what stands in the way of using each.
#pragma once

#include "runtime/device.h"

namespace ferry::cuda {

using runtime::Survey;

// FERRY_CUDA_PLUGIN, or else the one that is installed beside the worker's executable.
std::string plugin_path(const std::string& worker);

// Takes at most `seconds`. On a machine without a driver, it starts no process.
Survey survey_gpus(const std::string& worker, double seconds);

}  // namespace ferry::cuda
