// Unfolding, depthwise convolution and pooling. Neighbouring threads take neighbouring channels.
#pragma once

#include "functions.cuh"

namespace ferry::plugin {

struct Sliding {
  int64_t threads;
  FerryWindow window;
  int64_t group_channels;
  Divisor packs;  // in a group
  Divisor groups, kernel_columns, kernel_rows, columns, rows;
};

// Where an output pixel's window begins, which may be in the padding.
struct Corner {
  const float* image;
  int64_t row;
  int64_t column;
};

__device__ inline Corner corner_of(const Sliding& p, int64_t pixel) {
  const FerryWindow& w = p.window;
  pixel += w.first_pixel;
  const int64_t column = p.columns.peel(pixel) * w.width.stride - w.width.pad_before;
  const int64_t row = p.rows.peel(pixel) * w.height.stride - w.height.pad_before;
  return {w.x + pixel * w.height.input * w.width.input * w.channels, row, column};
}

__device__ inline bool is_inside(const FerryAxis& axis, int64_t position) {
  return position >= 0 && position < axis.input;
}

template <int Width>
__global__ void unfold_windows(const Sliding p) {
  int64_t number = thread_number();
  if (number >= p.threads) return;
  const FerryWindow& w = p.window;
  float* target = w.y + number * Width;
  int64_t channel = p.packs.peel(number) * Width;
  const int64_t across = p.kernel_columns.peel(number) * w.width.dilation;
  const int64_t down = p.kernel_rows.peel(number) * w.height.dilation;
  channel += p.groups.peel(number) * p.group_channels;
  const Corner corner = corner_of(p, number);
  const int64_t row = corner.row + down;
  const int64_t column = corner.column + across;
  const Pack<Width> value =
      is_inside(w.height, row) && is_inside(w.width, column)
          ? Pack<Width>::load(corner.image + (row * w.width.input + column) * w.channels + channel)
          : Pack<Width>::all(0);
  value.store(target);
}

template <int Width, bool Weighted>
__global__ void summarise_windows(const Sliding p) {
  using Floats = Pack<Width>;
  int64_t number = thread_number();
  if (number >= p.threads) return;
  const FerryWindow& w = p.window;
  const int64_t position = number * Width;
  const int64_t channel = p.packs.peel(number) * Width;
  const Corner corner = corner_of(p, number);
  const bool maximum = !Weighted && w.kind == FERRY_WINDOW_MAXIMUM;
  Floats total = Floats::all(maximum ? -INFINITY : 0);
  int counted = 0;  // a window has at most 2^20 cells
  for (int down = 0; down < static_cast<int>(w.height.kernel); ++down) {
    const int64_t row = corner.row + down * w.height.dilation;
    for (int across = 0; across < static_cast<int>(w.width.kernel); ++across) {
      const int64_t column = corner.column + across * w.width.dilation;
      const bool inside = is_inside(w.height, row) && is_inside(w.width, column);
      if (!inside && !Weighted) {
        counted += w.kind == FERRY_WINDOW_MEAN_WITH_PADDING &&
                   row < w.height.input + w.height.pad_after &&
                   column < w.width.input + w.width.pad_after;
        continue;
      }
      ++counted;
      const Floats x =
          inside
              ? Floats::load(corner.image + (row * w.width.input + column) * w.channels + channel)
              : Floats::all(0);
      const Floats weight =
          Weighted
              ? Floats::load(w.weights + (down * w.width.kernel + across) * w.channels + channel)
              : Floats::all(1);
      for (int i = 0; i < Width; ++i)
        total.at[i] = maximum ? larger(x.at[i], total.at[i]) : total.at[i] + x.at[i] * weight.at[i];
    }
  }
  if (Weighted) total = apply_epilogue(w.epilogue, total, channel, position);
  for (int i = 0; i < Width && !Weighted && !maximum; ++i)
    total.at[i] /= static_cast<float>(counted);
  total.store(w.y + position);
}

inline void launch(const FerryWindow& w, cudaStream_t stream) {
  const int64_t group_channels = w.channels / w.groups;
  const int width = pack_width(group_channels, {w.x, w.y, w.weights, w.epilogue.scale,
                                                w.epilogue.shift, w.epilogue.residual});
  Sliding p{w.pixels * w.channels / width,
            w,
            group_channels,
            Divisor(group_channels / width),
            Divisor(w.groups),
            Divisor(w.width.kernel),
            Divisor(w.height.kernel),
            Divisor(w.width.output),
            Divisor(w.height.output)};
  if (w.kind == FERRY_WINDOW_UNFOLD) {
    p.threads *= w.height.kernel * w.width.kernel;
    launch_threads(width == 4 ? unfold_windows<4> : unfold_windows<1>, p, stream);
  } else if (w.kind == FERRY_WINDOW_DEPTHWISE) {
    launch_threads(width == 4 ? summarise_windows<4, true> : summarise_windows<1, true>, p, stream);
  } else {
    launch_threads(width == 4 ? summarise_windows<4, false> : summarise_windows<1, false>, p,
                   stream);
  }
}

}  // namespace ferry::plugin
