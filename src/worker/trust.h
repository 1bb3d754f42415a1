// The test that a GPU must pass before it runs a model.
#pragma once

#include "runtime/device.h"
#include "runtime/engine.h"

namespace ferry::worker {

// How far a GPU's answer may be from the CPU's. Two float32 engines differ by up to about 1e-4 on a
// deep network. Products that `round` their operands, as in TF32, differ by much more.
constexpr double trusted_error(bool rounds) { return rounds ? 5e-2 : 1e-3; }

// The largest relative error among outputs. Rounding may tip a label either way, so with it only
// floats count.
double error_between(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                     bool rounds);

// Nothing if `tested` gives the CPU's answer on `inputs`; otherwise what is wrong.
std::optional<runtime::Finding> check_gpu(runtime::Engine& tested, runtime::Engine& cpu,
                                          const std::vector<Tensor>& inputs, bool rounds,
                                          const runtime::Gpu& gpu,
                                          const runtime::Platform& platform);

}  // namespace ferry::worker
