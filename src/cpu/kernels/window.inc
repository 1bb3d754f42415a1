// Depthwise convolution and pooling, with channels across the lanes.

// The taps [first, last) of a window that fall on positions [low, high).
struct TapRange {
  int64_t first;
  int64_t last;
};

FERRY_INLINE TapRange taps_within(const ops::WindowAxis& axis, int64_t position, int64_t low,
                                  int64_t high) {
  TapRange taps{0, axis.kernel};
  while (taps.first < taps.last && axis.source(position, taps.first) < low) ++taps.first;
  while (taps.first < taps.last && axis.source(position, taps.last - 1) >= high) --taps.last;
  return taps;
}

FERRY_INLINE int64_t cells_counted(WindowRow::Kind kind, const ops::WindowAxis& axis,
                                   int64_t position) {
  const bool padded = kind == WindowRow::Kind::mean_with_padding;
  const TapRange taps = taps_within(axis, position, padded ? -axis.pad_before : 0,
                                    axis.input + (padded ? axis.pad_after : 0));
  return taps.last - taps.first;
}

// Sums that are made together, which hides the latency of each: neighbouring vectors of one pixel,
// or one vector of neighbouring pixels. These are the floats from each to the next.
struct SumSteps {
  int64_t input;
  int64_t output;
  int64_t weights;
};

// Each sum has `count` floats, or a whole vector if that is less.
template <WindowRow::Kind Kind, int Sums>
FERRY_INLINE void summarise_window(const WindowRow& row, int64_t x, TapRange down, TapRange across,
                                   int64_t channel, int64_t count, float cells, SumSteps steps) {
  using K = WindowRow::Kind;
  Vec totals[Sums];
  FERRY_UNROLL
  for (int64_t s = 0; s < Sums; ++s) {
    totals[s] = Kind == K::weighted_sum ? load(row.bias + channel + s * steps.weights, count)
                                        : splat(Kind == K::maximum ? -HUGE_VALF : 0);
  }
  for (int64_t i = down.first; i < down.last; ++i) {
    int64_t pixel =
        (row.height.source(row.y, i) * row.width.input + row.width.source(x, across.first)) *
            row.channels +
        channel;
    int64_t tap = (i * row.width.kernel + across.first) * row.channels + channel;
    for (int64_t j = across.first; j < across.last;
         ++j, pixel += row.width.dilation * row.channels, tap += row.channels) {
      FERRY_UNROLL
      for (int64_t s = 0; s < Sums; ++s) {
        const Vec value = load(row.image + pixel + s * steps.input, count);
        if constexpr (Kind == K::weighted_sum) {
          totals[s] =
              multiply_add(value, load(row.weights + tap + s * steps.weights, count), totals[s]);
        }
        if constexpr (Kind == K::maximum) totals[s] = larger(value, totals[s]);
        if constexpr (Kind == K::mean) totals[s] += value;
      }
    }
  }
  FERRY_UNROLL
  for (int64_t s = 0; s < Sums; ++s) {
    store(row.output + x * row.channels + channel + s * steps.output,
          clamp(Kind == K::mean ? totals[s] / cells : totals[s], row.low, row.high), count);
  }
}

template <WindowRow::Kind Kind>
void slide_window_as(const WindowRow row) {
  constexpr int kSums = 4;
  constexpr int64_t kWide = int64_t{kSums} * kLanes;
  const ops::WindowAxis& width = row.width;
  const TapRange down = taps_within(row.height, row.y, 0, row.height.input);
  const int64_t wide_channels = row.channels / kWide * kWide;
  const SumSteps by_pixel{width.stride * row.channels, row.channels, 0};
  for (int64_t x = 0; x < width.output;) {
    const TapRange across = taps_within(width, x, 0, width.input);
    float cells = 0;
    if constexpr (Kind == WindowRow::Kind::mean) {
      cells = static_cast<float>(cells_counted(row.kind, row.height, row.y) *
                                 cells_counted(row.kind, width, x));
    }
    const bool are_alike = x + kSums <= width.output && width.source(x, 0) >= 0 &&
                           width.source(x + kSums - 1, width.kernel - 1) < width.input;
    for (int64_t channel = wide_channels; channel < row.channels; channel += kLanes) {
      const int64_t count = row.channels - channel;
      are_alike
          ? summarise_window<Kind, kSums>(row, x, down, across, channel, count, cells, by_pixel)
          : summarise_window<Kind, 1>(row, x, down, across, channel, count, cells, {});
    }
    for (const int64_t end = x + (are_alike ? kSums : 1); x < end; ++x) {
      for (int64_t channel = 0; channel < wide_channels; channel += kWide) {
        summarise_window<Kind, kSums>(row, x, down, across, channel, kLanes, cells,
                                      {kLanes, kLanes, kLanes});
      }
    }
  }
}

// The usual depthwise filters make several pixels at once, which share their loads.
template <int Taps, int Stride, int Pixels>
FERRY_INLINE void filter_pixels(const WindowRow& row, int64_t x, TapRange down, int64_t channel) {
  constexpr int kColumns = (Pixels - 1) * Stride + Taps;
  const int64_t left = row.width.source(x, 0);
  const int64_t end = row.width.input - left;
  Vec totals[Pixels];
  FERRY_UNROLL
  for (Vec& total : totals) total = load(row.bias + channel);
  for (int64_t i = down.first; i < down.last; ++i) {
    int64_t at = (row.height.source(row.y, i) * row.width.input + left) * row.channels + channel;
    Vec weights[Taps];
    FERRY_UNROLL
    for (int j = 0; j < Taps; ++j)
      weights[j] = load(row.weights + (i * Taps + j) * row.channels + channel);
    FERRY_UNROLL
    for (int column = 0; column < kColumns; ++column, at += row.channels) {
      if (column < Taps / 2 && column < -left) continue;
      if (column >= kColumns - Taps / 2 && column >= end) continue;
      const Vec value = load(row.image + at);
      FERRY_UNROLL
      for (int pixel = 0; pixel < Pixels; ++pixel) {
        const int tap = column - pixel * Stride;
        if (tap >= 0 && tap < Taps)
          totals[pixel] = multiply_add(value, weights[tap], totals[pixel]);
      }
    }
  }
  float* target = row.output + x * row.channels + channel;
  FERRY_UNROLL
  for (int pixel = 0; pixel < Pixels; ++pixel, target += row.channels)
    store(target, clamp(totals[pixel], row.low, row.high), kLanes);
}

// False if the row is not of this kind. Its last pixels and channels overlap those before them.
template <int Taps, int Stride>
bool filter_row(const WindowRow row) {
  constexpr int kPixels = Stride == 1 || Taps == 3 ? 7 : 4;
  const ops::WindowAxis& width = row.width;
  if (width.kernel != Taps || width.stride != Stride || width.dilation != 1 ||
      std::max(width.pad_before, width.pad_after) > Taps / 2 || width.output < kPixels ||
      row.channels < kLanes)
    return false;
  const TapRange down = taps_within(row.height, row.y, 0, row.height.input);
  for (int64_t x = 0; x < width.output; x += kPixels) {
    for (int64_t channel = 0; channel < row.channels; channel += kLanes) {
      filter_pixels<Taps, Stride, kPixels>(row, std::min(x, width.output - kPixels), down,
                                           std::min(channel, row.channels - kLanes));
    }
  }
  return true;
}

inline void filter_any_row(const WindowRow& row) {
  if (filter_row<3, 1>(row) || filter_row<3, 2>(row) || filter_row<5, 1>(row) ||
      filter_row<5, 2>(row) || filter_row<7, 1>(row))
    return;
  slide_window_as<WindowRow::Kind::weighted_sum>(row);
}

inline void slide_window(const WindowRow& row) {
  switch (row.kind) {
    case WindowRow::Kind::weighted_sum: return filter_any_row(row);
    case WindowRow::Kind::maximum: return slide_window_as<WindowRow::Kind::maximum>(row);
    case WindowRow::Kind::mean:
    case WindowRow::Kind::mean_with_padding: return slide_window_as<WindowRow::Kind::mean>(row);
  }
}
