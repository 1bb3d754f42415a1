#include "worker/trust.h"

#include <algorithm>
#include <cstdio>

#include "runtime/comparison.h"
#include "runtime/quantization_noise.h"

namespace ferry::worker {
namespace {

// Two float32 engines differ by up to about 1e-4 on a deep network.
constexpr double kTrustedError = 1e-3;

std::string error_text(double error) {
  char text[32];
  std::snprintf(text, sizeof text, "%.1e", error);
  return text;
}

}  // namespace

std::optional<runtime::Finding> check_gpu(runtime::Engine& tested, runtime::Engine& cpu,
                                          const std::vector<Tensor>& inputs,
                                          const runtime::Gpu& gpu,
                                          const runtime::Platform& platform) {
  std::vector<Tensor> expected;
  try {
    expected = cpu.run(inputs);
  } catch (const Error& error) {
    if (error.kind != ErrorKind::input && error.kind != ErrorKind::memory) throw;
    return runtime::Finding{
        "unchecked",
        cat({gpu.id(), " could not be checked, since the CPU could not run an example. ",
             error.message}),
        error.kind == ErrorKind::input
            ? "Save the model with `ferry_save(example = )`, and load that file."
            : error.remedy};
  }
  const double error = runtime::largest_error(tested.run(inputs), expected);
  if (error <= runtime::allowing_for_noise(cpu.graph(), kTrustedError)) return std::nullopt;
  const std::vector<runtime::LayerError> layers = runtime::compare_layers(tested, cpu, inputs);
  const auto first = std::find_if(layers.begin(), layers.end(), [](const runtime::LayerError& one) {
    return one.error > kTrustedError;
  });
  return runtime::Finding{
      "mismatch",
      cat({gpu.title(), " did not give the CPU's answer on an example: the relative error is ",
           error_text(error), ". ",
           first == layers.end()
               ? "A second run agreed, so the fault comes and goes."
               : cat({"The first layer that differs is ", first->layer.nodes[0]->label(), "."})}),
      cat({platform.testing_advice, " If it is sound, please report this with the model."})};
}

}  // namespace ferry::worker
