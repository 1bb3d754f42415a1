// The transposes of window.cuh's kernels, for transposed convolutions and for gradients. Each pixel
// of the image gathers from the windows that hold it, so no two threads add to one place.
#pragma once

#include "window.cuh"

namespace ferry::plugin {

struct Spreading {
  int64_t threads;
  FerryWindow window;
  int64_t group_channels;
  Divisor packs;  // in a group
  Divisor groups;
  Divisors pixels, strides;
};

// Which window along an axis has this tap on this position, or -1.
__device__ inline int64_t window_over(const FerryAxis& axis, const Divisor& stride,
                                      int64_t position, int64_t tap) {
  int64_t window = position + axis.pad_before - tap * axis.dilation;
  if (window < 0) return -1;
  return stride.peel(window) == 0 && window < axis.output ? window : -1;
}

template <int Width>
__global__ void spread_windows(const Spreading p) {
  using Floats = Pack<Width>;
  int64_t number = thread_number();
  if (number >= p.threads) return;
  const FerryWindow& w = p.window;
  const int64_t position = number * Width;
  const int64_t within = p.packs.peel(number) * Width;
  const int64_t group = p.groups.peel(number);
  const int64_t channel = group * p.group_channels + within;
  const Point pixel = peel_point(p.pixels, number);
  Floats total = Floats::all(0);
  each_tap(w, [&](Point tap, int count) {
    const Point over{window_over(w.depth, p.strides.depth, pixel.plane, tap.plane),
                     window_over(w.height, p.strides.height, pixel.row, tap.row),
                     window_over(w.width, p.strides.width, pixel.column, tap.column)};
    if (over.plane < 0 || over.row < 0 || over.column < 0) return;
    const int64_t window =
        ((number * w.depth.output + over.plane) * w.height.output + over.row) * w.width.output +
        over.column;
    const int64_t at =
        w.kind == FERRY_WINDOW_UNFOLD
            ? ((window * w.groups + group) * taps_of(w) + count) * p.group_channels + within
            : window * w.channels + channel;
    Floats x = Floats::load(static_cast<const float*>(w.x) + at);
    if (w.kind == FERRY_WINDOW_DEPTHWISE) {
      const Floats weights = Floats::load(w.weights + count * w.channels + channel);
      for (int i = 0; i < Width; ++i) x.at[i] *= weights.at[i];
    } else if (w.kind == FERRY_WINDOW_MAXIMUM) {
      const Floats best = Floats::load(w.weights + at);
      for (int i = 0; i < Width; ++i)
        x.at[i] = best.at[i] == static_cast<float>(count) ? x.at[i] : 0;
    } else if (w.kind != FERRY_WINDOW_UNFOLD) {
      const float share = 1 / cells_in(w, over);
      for (int i = 0; i < Width; ++i) x.at[i] *= share;
    }
    for (int i = 0; i < Width; ++i) total.at[i] += x.at[i];
  });
  apply_epilogue(w.epilogue, total, channel, position).store(static_cast<float*>(w.y) + position);
}

inline void launch_spreading(const FerryWindow& w, cudaStream_t stream) {
  const int width = pack_width(w);
  const int64_t group_channels = w.channels / w.groups;
  const Spreading p{w.pixels * w.channels / width,
                    w,
                    group_channels,
                    Divisor(group_channels / width),
                    Divisor(w.groups),
                    Divisors(w, &FerryAxis::input),
                    Divisors(w, &FerryAxis::stride)};
  launch_threads(width == 4 ? spread_windows<4> : spread_windows<1>, p, stream);
}

}  // namespace ferry::plugin
