// What every kernel shares. Each takes one struct by value and runs in a one-axis grid, which
// reaches 2^39 threads, so none needs to loop over the grid.
//
// The emulator compiles these sources with a host compiler, so they use no <<<>>>, PTX or CUB.
#pragma once

#include <initializer_list>

#include "errors.cuh"

namespace ferry::plugin {

constexpr int kBlock = 256;

__host__ __device__ constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

__device__ inline int64_t thread_number() {
  return static_cast<int64_t>(blockIdx.x) * kBlock + threadIdx.x;
}

template <class Parameters>
void launch_blocks(void (*kernel)(Parameters), int64_t blocks, Parameters parameters,
                   cudaStream_t stream) {
  if (blocks == 0) return;
  if (blocks > INT32_MAX) check(cudaErrorInvalidConfiguration);
  void* arguments[] = {&parameters};
  check(cudaLaunchKernel(kernel, dim3(static_cast<unsigned>(blocks)), dim3(kBlock), arguments, 0,
                         stream));
}

template <class Parameters>
void launch_threads(void (*kernel)(Parameters), const Parameters& parameters, cudaStream_t stream) {
  launch_blocks(kernel, ceil_div(parameters.threads, kBlock), parameters, stream);
}

// A GPU has no 64-bit divider, so this multiplies by a reciprocal (Granlund and Montgomery, 1994).
// It is exact for every number that is not negative.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int64_t value) : value_(value > 0 ? value : 1) {
    while ((int64_t{1} << shift_) < value_) ++shift_;
    const auto excess = static_cast<__uint128_t>((int64_t{1} << shift_) - value_);
    multiplier_ = static_cast<uint64_t>((excess << 64) / value_) + 1;
  }

  // Divides `number` in place, and gives the remainder.
  __device__ int64_t peel(int64_t& number) const {
    const auto dividend = static_cast<uint64_t>(number);
    number = static_cast<int64_t>((__umul64hi(dividend, multiplier_) + dividend) >> shift_);
    return static_cast<int64_t>(dividend) - number * value_;
  }

 private:
  int64_t value_ = 1;
  uint64_t multiplier_ = 1;
  int shift_ = 0;
};

// Neighbouring floats that move as one: four of them make a 128-bit access.
template <int Width>
struct alignas(4 * Width) Pack {
  float at[Width];

  __device__ static Pack load(const float* source) {
    return *reinterpret_cast<const Pack*>(source);
  }
  __device__ void store(float* target) const { *reinterpret_cast<Pack*>(target) = *this; }

  __device__ static Pack all(float value) {
    Pack pack;
    for (float& element : pack.at) element = value;
    return pack;
  }
};

// 4 if runs of `length` floats from each address can be moved in fours, and otherwise 1.
inline int pack_width(int64_t length, std::initializer_list<const void*> addresses) {
  for (const void* address : addresses) {
    if (reinterpret_cast<uintptr_t>(address) % sizeof(Pack<4>) != 0) return 1;
  }
  return length % 4 == 0 ? 4 : 1;
}

}  // namespace ferry::plugin
