// ONNX's own back-end test cases, unpacked in the folder that FERRY_ONNX_CASES names.
#include <cmath>
#include <filesystem>
#include <iostream>

#include "formats/load.h"
#include "formats/onnx/onnx_tensor.h"
#include "gpu_support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

std::vector<Tensor> read_tensors(const std::string& stem) {
  std::vector<Tensor> tensors;
  for (std::string path; std::filesystem::exists(path = cat({stem, tensors.size(), ".pb"}));) {
    const Bytes bytes = file_bytes(path);
    tensors.push_back(formats::onnx::TensorReader(bytes.owner, ".").read(bytes.view).second);
  }
  return tensors;
}

// The tolerances of ONNX's own runner, widened to two units in the last place for 16-bit floats.
bool matches(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return false;
  if (!is_float(expected.dtype())) return actual.to_ints() == expected.to_ints();
  const double tolerance = expected.dtype() == DType::bf16  ? 0x1p-6
                           : expected.dtype() == DType::f16 ? 0x1p-9
                                                            : 1e-3;
  const std::vector<double> a = actual.to_reals();
  const std::vector<double> b = expected.to_reals();
  for (size_t i = 0; i < a.size(); ++i) {
    const bool close =
        std::isfinite(b[i]) && std::fabs(a[i] - b[i]) <= 1e-5 + tolerance * std::fabs(b[i]);
    if (!close && a[i] != b[i] && !(std::isnan(a[i]) && std::isnan(b[i]))) return false;
  }
  return true;
}

// Cases pass weights and shapes as inputs. Models hold them as constants, and only then do the
// fast kernels apply, so all inputs but the first are made constants.
void run_case(const std::string& folder) {
  Graph graph = formats::read_model({formats::Format::onnx, folder + "/model.onnx", ""}).graph;
  ops::check_support(graph);
  std::vector<Tensor> inputs = read_tensors(folder + "/test_data_set_0/input_");
  const std::vector<Tensor> expected = read_tensors(folder + "/test_data_set_0/output_");
  for (; inputs.size() > 1; inputs.pop_back(), graph.inputs.pop_back())
    graph.weights[graph.inputs.back().name] = inputs.back();

  const auto check = [&](auto&& engine, const char* path) {
    const std::vector<Tensor> actual = engine.run(inputs);
    CAPTURE(path);
    for (size_t i = 0; i < expected.size(); ++i) CHECK(matches(actual[i], expected[i]));
  };
  check(reference_engine(graph), "reference");
  // One float64 case has values near 1e300, which float32 cannot hold.
  if (relative_error(expected[0].converted(DType::f32), expected[0]) == HUGE_VAL) return;
  for (const cpu::Kernels* kernels : cpu::usable_kernels()) {
    check(fast_engine(graph, *kernels, 2), kernels->name);
  }
  if (test_gpu()) check(GpuEngine(graph).engine, "GPU");
}

}  // namespace

TEST_CASE("each ONNX case is answered rightly, or refused as unsupported") {
  const char* root = std::getenv("FERRY_ONNX_CASES");
  if (root == nullptr) SKIP("ONNX's test cases are not here.");
  int answered = 0;
  int all = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    if (entry.path().filename() != "model.onnx") continue;
    const std::string folder = entry.path().parent_path();
    CAPTURE(folder);
    const std::string outcome = error_of([&] { run_case(folder); });
    CAPTURE(outcome);
    CHECK((outcome == "no error" || starts_with(outcome, "unsupported: ")));
    answered += outcome == "no error" ? 1 : 0;
    ++all;
  }
  std::cout << "ONNX cases answered: " << answered << " of " << all << "\n";
  CHECK(answered >= 400);
}
