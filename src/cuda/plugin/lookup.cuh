// Kernels that read one axis through a table: Gather, and the resampling behind Pad and Resize.
#pragma once

#include "launch.cuh"

namespace ferry::plugin {

template <class Description>
struct Lookup {
  int64_t threads;
  Description it;
  Divisor packs;  // in `inner`
  Divisor positions;
};

template <int Width>
__global__ void resample_axis(const Lookup<FerryResample> p) {
  int64_t number = thread_number();
  if (number >= p.threads) return;
  const FerryResample& it = p.it;
  float* target = it.y + number * Width;
  const int64_t within = p.packs.peel(number) * Width;
  const int64_t first = p.positions.peel(number) * it.taps;
  if (it.sources[first] < 0) return Pack<Width>::all(it.fill).store(target);
  Pack<Width> total = Pack<Width>::all(0);
  for (int64_t tap = first; tap < first + it.taps; ++tap) {
    const float weight = it.weights[tap];
    if (weight == 0) continue;
    const auto x =
        Pack<Width>::load(it.x + (number * it.length + it.sources[tap]) * it.inner + within);
    for (int i = 0; i < Width; ++i) total.at[i] += weight * x.at[i];
  }
  total.store(target);
}

template <int Width>
__global__ void gather_axis(const Lookup<FerryGather> p) {
  int64_t number = thread_number();
  if (number >= p.threads) return;
  const FerryGather& it = p.it;
  float* target = it.y + number * Width;
  const int64_t within = p.packs.peel(number) * Width;
  const int64_t index = it.indices[p.positions.peel(number)];
  if (index >= -it.length && index < it.length) {
    const int64_t row = number * it.length + (index < 0 ? index + it.length : index);
    return Pack<Width>::load(it.x + row * it.inner + within).store(target);
  }
  Pack<Width>::all(0).store(target);
  if (atomicCAS(&it.bad->step, 0ULL, it.step) != 0) return;
  it.bad->index = index;
  it.bad->length = it.length;
}

template <class Description>
void launch_lookup(void (*narrow)(Lookup<Description>), void (*wide)(Lookup<Description>),
                   const Description& it, int64_t positions, cudaStream_t stream) {
  const int width = pack_width(it.inner, {it.x, it.y});
  const int64_t packs = it.inner / width;
  launch_threads(
      width == 4 ? wide : narrow,
      Lookup<Description>{it.outer * positions * packs, it, Divisor(packs), Divisor(positions)},
      stream);
}

inline void launch(const FerryResample& it, cudaStream_t stream) {
  launch_lookup(resample_axis<1>, resample_axis<4>, it, it.output, stream);
}

inline void launch(const FerryGather& it, cudaStream_t stream) {
  launch_lookup(gather_axis<1>, gather_axis<4>, it, it.count, stream);
}

}  // namespace ferry::plugin
