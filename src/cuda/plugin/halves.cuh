// Rounds a product's factors to halves, and notices numbers that those cannot hold.
#pragma once

#include <cuda_fp16.h>

#include "elementwise.cuh"

namespace ferry::plugin {

constexpr float kLeastInfiniteHalf = 65520;
constexpr float kLeastNormalHalf = 0x1p-14F;

struct Narrowing {
  int64_t threads;
  Walk walk;
  FerryRange* range;
  FerryReporter reporter;
};

template <int Width>
__global__ void narrow_elements(const Narrowing p) {
  struct alignas(2 * Width) Halves {
    __half at[Width];
  };
  const int64_t number = thread_number();
  if (number >= p.threads) return;
  int64_t at[kOperands] = {};
  p.walk.locate(number, 0, at);
  const auto x = Pack<Width>::load(static_cast<const float*>(p.walk.operands[0].data) + at[0]);
  Halves y;
  float largest = 0;
#pragma unroll
  for (int i = 0; i < Width; ++i) {
    y.at[i] = __float2half_rn(x.at[i]);
    if (fabsf(x.at[i]) > fabsf(largest) && std::isfinite(x.at[i])) largest = x.at[i];
  }
  *reinterpret_cast<Halves*>(static_cast<__half*>(p.walk.operands[3].data) + at[3]) = y;
  if (fabsf(largest) >= kLeastInfiniteHalf) report(p.reporter, FERRY_TOO_LARGE, largest, 0, 0);
  // Threads that race here write the same number. Reading first spares nearly all the writes.
  if (largest == 0 || p.range->has_larger != 0) return;
  if (fabsf(largest) >= kLeastNormalHalf) {
    p.range->has_larger = 1;
  } else {
    p.range->tiny_in = static_cast<uint32_t>(p.reporter.step);
  }
}

// One thread, so that the earliest step is the one reported.
static __global__ void check_ranges(const FerryRangeCheck it) {
  for (int64_t i = 0; thread_number() == 0 && i < it.count; ++i) {
    const FerryRange range = it.ranges[i];
    if (range.tiny_in != 0 && range.has_larger == 0)
      report({it.misfit, range.tiny_in}, FERRY_TOO_SMALL, 0, 0, 0);
  }
}

inline void launch(const FerryNarrowing& it, cudaStream_t stream) {
  Walk walk = walk_of(it.copy);
  const bool is_packed =
      walk.operands[0].strides[0] == 1 && walk_in_packs(walk, it.copy.sizes[it.copy.rank - 1]);
  launch_threads(is_packed ? narrow_elements<4> : narrow_elements<1>,
                 Narrowing{walk.threads, walk, it.range, it.reporter}, stream);
}

inline void launch(const FerryRangeCheck& it, cudaStream_t stream) {
  launch_blocks(check_ranges, 1, it, stream);
}

}  // namespace ferry::plugin
