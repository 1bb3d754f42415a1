#include "worker/trust.h"

#include <algorithm>

#include "runtime/comparison.h"
#include "runtime/quantization_noise.h"

namespace ferry::worker {

double error_between(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                     bool rounds) {
  double error = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!rounds || is_float(expected[i].dtype()))
      error = std::max(error, runtime::largest_error({actual[i]}, {expected[i]}));
  }
  return error;
}

std::optional<runtime::Finding> check_gpu(runtime::Engine& tested, runtime::Engine& cpu,
                                          const std::vector<Tensor>& inputs, bool rounds,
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
  const double error = error_between(tested.run(inputs), expected, rounds);
  if (error <= runtime::allowing_for_noise(cpu.graph(), trusted_error(rounds))) return std::nullopt;
  const std::vector<runtime::LayerError> layers = runtime::compare_layers(tested, cpu, inputs);
  const auto first = std::find_if(
      layers.begin(), layers.end(),
      [&](const runtime::LayerError& one) { return one.error > trusted_error(rounds); });
  runtime::Finding finding = runtime::mismatch(gpu, platform, "an example", error);
  finding.reason +=
      first == layers.end()
          ? " A second run agreed, so the fault comes and goes."
          : cat({" The first layer that differs is ", first->layer.nodes[0]->label(), "."});
  return finding;
}

}  // namespace ferry::worker
