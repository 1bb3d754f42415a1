// Kernels that read one axis through a table: Gather, and the resampling behind Pad and Resize.
#pragma once

#include "elements.cuh"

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

// Each thread moves one `Unit`, which is a pack of floats or a byte.
template <class Unit>
__global__ void gather_axis(const Lookup<FerryGather> p) {
  int64_t number = thread_number();
  if (number >= p.threads) return;
  const FerryGather& it = p.it;
  Unit& target = reinterpret_cast<Unit*>(it.y)[number];
  const int64_t within = p.packs.peel(number);
  const int64_t index = resolve_index(
      load_integer(it.index_type, it.indices, p.positions.peel(number)), it.length, it.reporter);
  const int64_t row = number * it.length + index;
  target = index < 0 ? Unit{} : reinterpret_cast<const Unit*>(it.x + row * it.inner)[within];
}

// A pack is `width` of what `inner` counts.
template <class Description>
void launch_lookup(void (*kernel)(Lookup<Description>), int64_t width, const Description& it,
                   int64_t positions, cudaStream_t stream) {
  const int64_t packs = it.inner / width;
  launch_threads(
      kernel,
      Lookup<Description>{it.outer * positions * packs, it, Divisor(packs), Divisor(positions)},
      stream);
}

inline void launch(const FerryResample& it, cudaStream_t stream) {
  const int width = pack_width(it.inner, {it.x, it.y});
  launch_lookup(width == 4 ? resample_axis<4> : resample_axis<1>, width, it, it.output, stream);
}

inline void launch(const FerryGather& it, cudaStream_t stream) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(it.x) | reinterpret_cast<uintptr_t>(it.y) |
                         static_cast<uintptr_t>(it.inner);
  if (bits % 16 == 0) return launch_lookup(gather_axis<Pack<4>>, 16, it, it.count, stream);
  if (bits % 4 == 0) return launch_lookup(gather_axis<Pack<1>>, 4, it, it.count, stream);
  launch_lookup(gather_axis<char>, 1, it, it.count, stream);
}

}  // namespace ferry::plugin
