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
  int64_t image;  // the offset of its first element
  int64_t row;
  int64_t column;
};

__device__ inline Corner corner_of(const Sliding& p, int64_t pixel) {
  const FerryWindow& w = p.window;
  pixel += w.first_pixel;
  const int64_t column = p.columns.peel(pixel) * w.width.stride - w.width.pad_before;
  const int64_t row = p.rows.peel(pixel) * w.height.stride - w.height.pad_before;
  return {pixel * w.height.input * w.width.input * w.channels, row, column};
}

__device__ inline bool is_inside(const FerryAxis& axis, int64_t position) {
  return position >= 0 && position < axis.input;
}

// The offset of the pixel under a tap, or -1 in the padding.
__device__ inline int64_t pixel_under(const FerryWindow& w, const Corner& corner, int64_t down,
                                      int64_t across) {
  const int64_t row = corner.row + down * w.height.dilation;
  const int64_t column = corner.column + across * w.width.dilation;
  if (!is_inside(w.height, row) || !is_inside(w.width, column)) return -1;
  return corner.image + (row * w.width.input + column) * w.channels;
}

// Each thread moves one `Unit`, and channels are counted in those.
template <class Unit>
__global__ void unfold_windows(const Sliding p) {
  int64_t number = thread_number();
  if (number >= p.threads) return;
  const FerryWindow& w = p.window;
  Unit& target = static_cast<Unit*>(w.y)[number];
  int64_t channel = p.packs.peel(number);
  const int64_t across = p.kernel_columns.peel(number);
  const int64_t down = p.kernel_rows.peel(number);
  channel += p.groups.peel(number) * p.group_channels;
  const int64_t pixel = pixel_under(w, corner_of(p, number), down, across);
  target = pixel < 0 ? Unit{} : static_cast<const Unit*>(w.x)[pixel + channel];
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
  const float* image = static_cast<const float*>(w.x) + corner.image;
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
          inside ? Floats::load(image + (row * w.width.input + column) * w.channels + channel)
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
  total.store(static_cast<float*>(w.y) + position);
}

static __global__ void find_maxima(const Sliding p) {
  int64_t number = thread_number();
  if (number >= p.threads) return;
  const FerryWindow& w = p.window;
  float& target = static_cast<float*>(w.y)[number];
  const float* x = static_cast<const float*>(w.x) + p.packs.peel(number);
  const Corner corner = corner_of(p, number);
  int best = -1;
  float largest = 0;
  for (int down = 0, tap = 0; down < static_cast<int>(w.height.kernel); ++down) {
    for (int across = 0; across < static_cast<int>(w.width.kernel); ++across, ++tap) {
      const int64_t pixel = pixel_under(w, corner, down, across);
      if (pixel < 0 || (best >= 0 && !(x[pixel] > largest) && !std::isnan(x[pixel]))) continue;
      best = tap;
      largest = x[pixel];
    }
  }
  target = static_cast<float>(best);
}

// Each thread has one weight of one filter, and sums over a part of the pixels.
static __global__ void sum_depthwise_gradient(const Sliding p) {
  int64_t number = thread_number();
  if (number >= p.threads) return;
  const FerryWindow& w = p.window;
  float& target = static_cast<float*>(w.y)[number];
  const int64_t channel = p.packs.peel(number);
  const int64_t across = p.kernel_columns.peel(number);
  const int64_t down = p.kernel_rows.peel(number);
  const int64_t last = smaller<int64_t>((number + 1) * FERRY_PIXELS_IN_PART, w.pixels);
  float total = 0;
  for (int64_t output = number * FERRY_PIXELS_IN_PART; output < last; ++output) {
    const int64_t pixel = pixel_under(w, corner_of(p, output), down, across);
    if (pixel < 0) continue;
    total +=
        static_cast<const float*>(w.x)[pixel + channel] * w.weights[output * w.channels + channel];
  }
  target = total;
}

// With a thread for each pixel, and each `width` of its channels.
inline Sliding sliding_of(const FerryWindow& w, int width) {
  const int64_t group_channels = w.channels / w.groups;
  return {w.pixels * w.channels / width,
          w,
          group_channels,
          Divisor(group_channels / width),
          Divisor(w.groups),
          Divisor(w.width.kernel),
          Divisor(w.height.kernel),
          Divisor(w.width.output),
          Divisor(w.height.output)};
}

inline int pack_width(const FerryWindow& w) {
  return pack_width(w.channels / w.groups,
                    {w.x, w.y, w.weights, w.epilogue.scale, w.epilogue.shift, w.epilogue.residual});
}

inline void launch_unfolding(FerryWindow w, int64_t element_bytes, cudaStream_t stream) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(w.x) | reinterpret_cast<uintptr_t>(w.y) |
                         static_cast<uintptr_t>(w.channels / w.groups * element_bytes);
  const int unit = bits % 16 == 0 ? 16 : bits % 4 == 0 ? 4 : 2;
  w.channels = w.channels * element_bytes / unit;
  Sliding p = sliding_of(w, 1);
  p.threads *= w.height.kernel * w.width.kernel;
  launch_threads(unit == 16  ? unfold_windows<Pack<4>>
                 : unit == 4 ? unfold_windows<uint32_t>
                             : unfold_windows<uint16_t>,
                 p, stream);
}

inline void launch_depthwise_gradient(const FerryWindow& w, cudaStream_t stream) {
  Sliding p = sliding_of(w, 1);
  p.threads =
      ceil_div(w.pixels, FERRY_PIXELS_IN_PART) * w.height.kernel * w.width.kernel * w.channels;
  launch_threads(sum_depthwise_gradient, p, stream);
}

inline void launch(const FerryWindow& w, cudaStream_t stream) {
  const int width = pack_width(w);
  switch (w.kind) {
    case FERRY_WINDOW_UNFOLD: return launch_unfolding(w, 4, stream);
    case FERRY_WINDOW_UNFOLD_HALVES: return launch_unfolding(w, 2, stream);
    case FERRY_WINDOW_TAP_OF_MAXIMUM: return launch_threads(find_maxima, sliding_of(w, 1), stream);
    case FERRY_WINDOW_DEPTHWISE_GRADIENT: return launch_depthwise_gradient(w, stream);
    case FERRY_WINDOW_DEPTHWISE:
      return launch_threads(width == 4 ? summarise_windows<4, true> : summarise_windows<1, true>,
                            sliding_of(w, width), stream);
    default:
      launch_threads(width == 4 ? summarise_windows<4, false> : summarise_windows<1, false>,
                     sliding_of(w, width), stream);
  }
}

}  // namespace ferry::plugin
