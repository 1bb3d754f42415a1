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
  Divisor groups, columns, rows, column_stride, row_stride;
};

// Which window along an axis has this tap on this position, or -1.
__device__ inline int64_t window_over(const FerryAxis& axis, const Divisor& stride,
                                      int64_t position, int tap) {
  int64_t window = position + axis.pad_before - tap * axis.dilation;
  if (window < 0) return -1;
  return stride.peel(window) == 0 && window < axis.output ? window : -1;
}

__device__ inline int cells_in(const FerryAxis& axis, int64_t window, bool counts_padding) {
  int cells = 0;
  for (int tap = 0; tap < static_cast<int>(axis.kernel); ++tap) {
    const int64_t position = window * axis.stride - axis.pad_before + tap * axis.dilation;
    cells += counts_padding ? position < axis.input + axis.pad_after : is_inside(axis, position);
  }
  return cells;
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
  const int64_t column = p.columns.peel(number);
  const int64_t row = p.rows.peel(number);
  const int64_t taps = w.height.kernel * w.width.kernel;
  Floats total = Floats::all(0);
  for (int down = 0; down < static_cast<int>(w.height.kernel); ++down) {
    const int64_t top = window_over(w.height, p.row_stride, row, down);
    for (int across = 0; top >= 0 && across < static_cast<int>(w.width.kernel); ++across) {
      const int64_t left = window_over(w.width, p.column_stride, column, across);
      if (left < 0) continue;
      const int64_t window = (number * w.height.output + top) * w.width.output + left;
      const int64_t tap = down * w.width.kernel + across;
      const int64_t at =
          w.kind == FERRY_WINDOW_UNFOLD
              ? ((window * w.groups + group) * taps + tap) * p.group_channels + within
              : window * w.channels + channel;
      Floats x = Floats::load(static_cast<const float*>(w.x) + at);
      if (w.kind == FERRY_WINDOW_DEPTHWISE) {
        const Floats weights = Floats::load(w.weights + tap * w.channels + channel);
        for (int i = 0; i < Width; ++i) x.at[i] *= weights.at[i];
      } else if (w.kind == FERRY_WINDOW_MAXIMUM) {
        const Floats best = Floats::load(w.weights + at);
        for (int i = 0; i < Width; ++i)
          x.at[i] = best.at[i] == static_cast<float>(tap) ? x.at[i] : 0;
      } else if (w.kind != FERRY_WINDOW_UNFOLD) {
        const bool counts_padding = w.kind == FERRY_WINDOW_MEAN_WITH_PADDING;
        const float share = 1 / static_cast<float>(cells_in(w.height, top, counts_padding) *
                                                   cells_in(w.width, left, counts_padding));
        for (int i = 0; i < Width; ++i) x.at[i] *= share;
      }
      for (int i = 0; i < Width; ++i) total.at[i] += x.at[i];
    }
  }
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
                    Divisor(w.width.input),
                    Divisor(w.height.input),
                    Divisor(w.width.stride),
                    Divisor(w.height.stride)};
  launch_threads(width == 4 ? spread_windows<4> : spread_windows<1>, p, stream);
}

}  // namespace ferry::plugin
