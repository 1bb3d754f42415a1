// Tests of the CUDA back end run on FERRY_CUDA_PLUGIN if that is set, and otherwise on the emulator
// that FERRY_EMULATOR names. With neither, they skip.
#pragma once

#include "../emulator/counts.h"
#include "cuda/cuda_backend.h"
#include "support.h"

#define NEED_GPU() \
  if (!ferry::test::test_gpu()) SKIP("There is neither a GPU nor the emulator.")

// The emulator reads its list of GPUs once, so NEED_GPU() must set that before any other call.
#define NEED_EMULATOR() \
  NEED_GPU();           \
  if (!ferry::test::is_emulated()) SKIP("The emulator is not in use.")

namespace ferry::test {

std::shared_ptr<cuda::Device> test_gpu();
bool is_emulated();
const char* plugin_under_test();

// What the emulator has seen since the last call.
emulator::Counts emulated_counts();

// The most memory that the emulated GPU has held since the last call.
int64_t emulated_peak();

struct GpuEngine {
  explicit GpuEngine(const Graph& source, std::optional<runtime::LayerRange> layers = std::nullopt);

  std::shared_ptr<const Graph> graph;
  std::shared_ptr<cuda::CudaBackend> backend;
  runtime::Engine engine;
};

bool is_wholly_on_gpu(const runtime::Plan& plan);

// Checks that the GPU runs every operation and matches the reference, both in one arena and with
// an allocation for each tensor.
void check_gpu_path(const GraphBuilder& builder, const std::vector<std::string>& outputs);

}  // namespace ferry::test
