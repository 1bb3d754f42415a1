// Unfolding, depthwise convolution and pooling. Neighbouring threads take neighbouring channels.
#pragma once

#include "functions.cuh"

namespace ferry::plugin {

// Divides by a size on each of a window's axes.
struct Divisors {
  Divisors(const FerryWindow& w, int64_t FerryAxis::*size)
      : depth(w.depth.*size), height(w.height.*size), width(w.width.*size) {}

  Divisor depth, height, width;
};

struct Point {
  int64_t plane, row, column;
};

// Divides `number` in place, as for a Divisor.
__device__ inline Point peel_point(const Divisors& sizes, int64_t& number) {
  const int64_t column = sizes.width.peel(number);
  const int64_t row = sizes.height.peel(number);
  return {sizes.depth.peel(number), row, column};
}

__host__ __device__ inline int64_t taps_of(const FerryWindow& w) {
  return w.depth.kernel * w.height.kernel * w.width.kernel;
}

// Calls visit(tap, its number). A window has at most 2^20.
template <class Visit>
__device__ void each_tap(const FerryWindow& w, Visit visit) {
  int number = 0;
  for (int plane = 0; plane < static_cast<int>(w.depth.kernel); ++plane) {
    for (int row = 0; row < static_cast<int>(w.height.kernel); ++row) {
      for (int column = 0; column < static_cast<int>(w.width.kernel); ++column)
        visit(Point{plane, row, column}, number++);
    }
  }
}

// Perhaps in the padding.
__device__ inline int64_t position_under(const FerryAxis& axis, int64_t window, int64_t tap) {
  return window * axis.stride - axis.pad_before + tap * axis.dilation;
}

__device__ inline bool is_inside(const FerryAxis& axis, int64_t position) {
  return position >= 0 && position < axis.input;
}

// What a mean divides by.
__device__ inline float cells_in(const FerryWindow& w, Point window) {
  const auto along = [&](const FerryAxis& axis, int64_t number) {
    int cells = 0;
    for (int tap = 0; tap < static_cast<int>(axis.kernel); ++tap) {
      const int64_t position = position_under(axis, number, tap);
      cells += w.kind == FERRY_WINDOW_MEAN ? is_inside(axis, position)
                                           : position < axis.input + axis.pad_after;
    }
    return cells;
  };
  return static_cast<float>(along(w.depth, window.plane) * along(w.height, window.row) *
                            along(w.width, window.column));
}

struct Sliding {
  int64_t threads;
  FerryWindow window;
  int64_t group_channels;
  Divisor packs;  // in a group
  Divisor groups;
  Divisors taps, windows;
};

// An output pixel's window.
struct Placed {
  __device__ Placed(const Sliding& p, int64_t pixel)
      : image(pixel + p.window.first_pixel), window(peel_point(p.windows, image)) {}

  // The offset of the pixel under a tap, or -1 in the padding.
  __device__ int64_t under(const FerryWindow& w, Point tap) const {
    const int64_t plane = position_under(w.depth, window.plane, tap.plane);
    const int64_t row = position_under(w.height, window.row, tap.row);
    const int64_t column = position_under(w.width, window.column, tap.column);
    if (!is_inside(w.depth, plane) || !is_inside(w.height, row) || !is_inside(w.width, column))
      return -1;
    return (((image * w.depth.input + plane) * w.height.input + row) * w.width.input + column) *
           w.channels;
  }

  int64_t image;
  Point window;
};

// Each thread moves one `Unit`, and channels are counted in those.
template <class Unit>
__global__ void unfold_windows(const Sliding p) {
  int64_t number = thread_number();
  if (number >= p.threads) return;
  const FerryWindow& w = p.window;
  Unit& target = static_cast<Unit*>(w.y)[number];
  int64_t channel = p.packs.peel(number);
  const Point tap = peel_point(p.taps, number);
  channel += p.groups.peel(number) * p.group_channels;
  const int64_t pixel = Placed(p, number).under(w, tap);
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
  const Placed placed(p, number);
  const bool maximum = !Weighted && w.kind == FERRY_WINDOW_MAXIMUM;
  Floats total = Floats::all(maximum ? -INFINITY : 0);
  each_tap(w, [&](Point tap, int count) {
    const int64_t pixel = placed.under(w, tap);
    if (pixel < 0 && !Weighted) return;
    const Floats x =
        pixel < 0 ? Floats::all(0) : Floats::load(static_cast<const float*>(w.x) + pixel + channel);
    const Floats weight =
        Weighted ? Floats::load(w.weights + count * w.channels + channel) : Floats::all(1);
    for (int i = 0; i < Width; ++i)
      total.at[i] = maximum ? larger(x.at[i], total.at[i]) : total.at[i] + x.at[i] * weight.at[i];
  });
  if (Weighted) {
    total = apply_epilogue(w.epilogue, total, channel, position);
  } else if (!maximum) {
    const float cells = cells_in(w, placed.window);
    for (int i = 0; i < Width; ++i) total.at[i] /= cells;
  }
  total.store(static_cast<float*>(w.y) + position);
}

static __global__ void find_maxima(const Sliding p) {
  int64_t number = thread_number();
  if (number >= p.threads) return;
  const FerryWindow& w = p.window;
  float& target = static_cast<float*>(w.y)[number];
  const float* x = static_cast<const float*>(w.x) + p.packs.peel(number);
  const Placed placed(p, number);
  int best = -1;
  float largest = 0;
  each_tap(w, [&](Point tap, int count) {
    const int64_t pixel = placed.under(w, tap);
    if (pixel < 0 || (best >= 0 && !(x[pixel] > largest) && !std::isnan(x[pixel]))) return;
    best = count;
    largest = x[pixel];
  });
  target = static_cast<float>(best);
}

// Each thread has one weight of one filter, and sums over a part of the pixels.
static __global__ void sum_depthwise_gradient(const Sliding p) {
  int64_t number = thread_number();
  if (number >= p.threads) return;
  const FerryWindow& w = p.window;
  float& target = static_cast<float*>(w.y)[number];
  const int64_t channel = p.packs.peel(number);
  const Point tap = peel_point(p.taps, number);
  const int64_t last = smaller<int64_t>((number + 1) * FERRY_PIXELS_IN_PART, w.pixels);
  float total = 0;
  for (int64_t output = number * FERRY_PIXELS_IN_PART; output < last; ++output) {
    const int64_t pixel = Placed(p, output).under(w, tap);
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
          Divisors(w, &FerryAxis::kernel),
          Divisors(w, &FerryAxis::output)};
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
  p.threads *= taps_of(w);
  launch_threads(unit == 16  ? unfold_windows<Pack<4>>
                 : unit == 4 ? unfold_windows<uint32_t>
                             : unfold_windows<uint16_t>,
                 p, stream);
}

inline void launch_depthwise_gradient(const FerryWindow& w, cudaStream_t stream) {
  Sliding p = sliding_of(w, 1);
  p.threads = ceil_div(w.pixels, FERRY_PIXELS_IN_PART) * taps_of(w) * w.channels;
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
