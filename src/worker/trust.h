// The test that a GPU must pass before it runs a model.
#pragma once

#include "runtime/device.h"
#include "runtime/engine.h"

namespace ferry::worker {

// Nothing if `tested` gives the CPU's answer on `inputs`; otherwise what is wrong.
std::optional<runtime::Finding> check_gpu(runtime::Engine& tested, runtime::Engine& cpu,
                                          const std::vector<Tensor>& inputs,
                                          const runtime::Gpu& gpu,
                                          const runtime::Platform& platform);

}  // namespace ferry::worker
