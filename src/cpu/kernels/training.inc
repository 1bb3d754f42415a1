// The loops that kernels/training.h declares.

// The taps of one window that fall on the image. Offsets and steps count floats.
struct LandedTaps {
  int64_t lines;
  int64_t columns;
  int64_t pixel;
  int64_t line_step;
  int64_t column_step;
  int64_t weight;
};

FERRY_INLINE LandedTaps landed_taps(const WindowGradient& row, TapRange down, int64_t x) {
  const ops::WindowAxis& width = row.width;
  const TapRange across = taps_within(width, x, 0, width.input);
  const int64_t corner =
      row.height.source(row.y, down.first) * width.input + width.source(x, across.first);
  return {down.last - down.first,        across.last - across.first,
          corner * row.channels,         row.height.dilation * width.input * row.channels,
          width.dilation * row.channels, (down.first * width.kernel + across.first) * row.channels};
}

// The number of the tap that each lane's maximum came from: the first of equals, or the last NaN.
FERRY_INLINE Vec largest_tap(const float* image, const LandedTaps& taps, int64_t count) {
  Vec largest = splat(-HUGE_VALF);
  Vec chosen{};
  Vec number{};
  for (int64_t i = 0; i < taps.lines; ++i) {
    for (int64_t j = 0; j < taps.columns; ++j, number += 1) {
      const Vec value = load(image + taps.pixel + i * taps.line_step + j * taps.column_step, count);
      const Vec ordered = value > largest ? number : chosen;
      chosen = value >= -HUGE_VALF ? ordered : number;
      largest = larger(value, largest);
    }
  }
  return chosen;
}

template <WindowRow::Kind Kind, bool ForWeights = false>
void spread_window_as(const WindowGradient row) {
  using K = WindowRow::Kind;
  const TapRange down = taps_within(row.height, row.y, 0, row.height.input);
  for (int64_t x = 0; x < row.width.output; ++x) {
    const LandedTaps taps = landed_taps(row, down, x);
    float cells = 1;
    if constexpr (Kind == K::mean) {
      cells = static_cast<float>(cells_counted(row.kind, row.height, row.y) *
                                 cells_counted(row.kind, row.width, x));
    }
    for (int64_t channel = 0; channel < row.count; channel += kLanes) {
      const int64_t count = row.count - channel;
      const Vec gradient = load(row.gradient + x * row.channels + channel, count) / cells;
      Vec countdown{};
      if constexpr (Kind == K::maximum) countdown = largest_tap(row.image + channel, taps, count);
      for (int64_t i = 0; i < taps.lines; ++i) {
        int64_t pixel = taps.pixel + i * taps.line_step + channel;
        int64_t weight = taps.weight + i * row.width.kernel * row.channels + channel;
        for (int64_t j = 0; j < taps.columns;
             ++j, pixel += taps.column_step, weight += row.channels, countdown -= 1) {
          Vec share = gradient;
          if constexpr (Kind == K::maximum) share = countdown == 0 ? gradient : Vec{};
          if constexpr (Kind == K::weighted_sum)
            share *= load(ForWeights ? row.image + pixel : row.weights + weight, count);
          float* target = row.target + (ForWeights ? weight : pixel);
          store(target, load(target, count) + share, count);
        }
      }
    }
  }
}

inline void spread_window(const WindowGradient& row) {
  using K = WindowRow::Kind;
  if (row.for_weights) return spread_window_as<K::weighted_sum, true>(row);
  if (row.kind == K::weighted_sum) return spread_window_as<K::weighted_sum>(row);
  row.kind == K::maximum ? spread_window_as<K::maximum>(row) : spread_window_as<K::mean>(row);
}

inline void sum_columns(const ColumnSums& given) {
  const ColumnSums job = given;  // which no store can change
  for (int64_t at = 0; at < job.rows * job.stride; at += job.stride) {
    for (int64_t i = 0; i < job.columns; i += kLanes) {
      const int64_t count = job.columns - i;
      const Vec a = load(job.a + at + i, count) - load(job.a_center + i, count);
      const Vec b = load(job.b + at + i, count) - load(job.b_center + i, count);
      store(job.sums + i, load(job.sums + i) + a, kLanes);
      store(job.products + i, multiply_add(a, b, load(job.products + i)), kLanes);
    }
  }
}

inline void scale_columns(const ColumnScaling& given) {
  const ColumnScaling job = given;
  const int64_t n = job.columns;
  for (int64_t at = 0; at < job.rows * n; at += n) {
    for (int64_t i = 0; i < n; i += kLanes) {
      const int64_t count = n - i;
      const float* factors = job.factors + i;
      const Vec centered = load(job.x + at + i, count) - load(factors, count);
      Vec y = multiply_add(centered, load(factors + n, count), load(factors + 2 * n, count));
      if (job.other != nullptr)
        y = multiply_add(load(job.other + at + i, count), load(factors + 3 * n, count), y);
      store(job.y + at + i, clamp(y, job.low, job.high), count);
    }
  }
}

inline void pack_rows(const float* source, int64_t stride, int64_t rows, int64_t columns,
                      float* panel) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < columns; i += kLanes, panel += kLanes)
      store(panel, load(source + row * stride + i, columns - i), kLanes);
  }
}

constexpr TrainingKernels kTraining{spread_window, sum_columns, scale_columns, pack_rows};
