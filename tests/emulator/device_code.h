// Included ahead of a .cu file, this lets a host compiler build it for the emulator.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <functional>

// NOLINTBEGIN(bugprone-reserved-identifier)
#undef __shared__
#define __shared__ static  // blocks run one at a time

// What CUDA 13 builds for -arch=all-major.
#define __CUDA_ARCH_LIST__ 750, 800, 900, 1000, 1100, 1200

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

void __syncthreads();
float __shfl_xor_sync(unsigned mask, float value, int lane_mask);

inline uint64_t __umul64hi(uint64_t a, uint64_t b) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(a) * b >> 64);
}
// NOLINTEND(bugprone-reserved-identifier)

inline unsigned long long atomicCAS(unsigned long long* address, unsigned long long expected,
                                    unsigned long long value) {
  const unsigned long long old = *address;
  if (old == expected) *address = value;
  return old;
}

namespace emulator {

cudaError_t launch(dim3 grid, dim3 block, cudaStream_t stream, std::function<void()> thread);

}  // namespace emulator

// More specialised than NVIDIA's template, so it is chosen, and learns the type of the argument.
template <class Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters), dim3 grid, dim3 block, void** arguments,
                             size_t /*shared_bytes*/, cudaStream_t stream) {
  return emulator::launch(
      grid, block, stream,
      [kernel, parameters = *static_cast<Parameters*>(arguments[0])] { kernel(parameters); });
}
