// Kernels that take a run of floats together.

// Sums go on in double after this many terms, since a run may be a whole vocabulary.
constexpr int64_t kStretch = int64_t{64} * kLanes;

// The sum of f(x) over a run. `at` is given a position and how many floats remain.
template <class Terms>
FERRY_INLINE double sum_terms(int64_t count, Terms at) {
  double total = 0;
  for (int64_t first = 0; first < count; first += kStretch) {
    const int64_t end = std::min(count, first + kStretch);
    Vec sums{};
    int64_t i = first;
    for (; i + kLanes <= end; i += kLanes) sums += at(i, kLanes);
    if (i < end) sums += first_lanes_or(at(i, end - i), end - i, 0);
    total += sum_of_lanes(sums);
  }
  return total;
}

// These are structs because a lambda does not inherit the instruction set in every compiler.
struct Differences {
  const float* x;
  float centre;
  FERRY_INLINE Vec operator()(int64_t i, int64_t count) const {
    return load(x + i, count) - centre;
  }
};

struct Powers {
  Differences differences;
  float* kept;  // may be null
  FERRY_INLINE Vec operator()(int64_t i, int64_t count) const {
    const Vec power = exp_of_negative(differences(i, count));
    if (kept != nullptr) store(kept + i, power, count);
    return power;
  }
};

inline double sum(const float* x, int64_t count) { return sum_terms(count, Differences{x, 0}); }

// NaN is passed over: it spoils the sum anyway.
FERRY_INLINE float largest_of(const float* x, int64_t count) {
  Vec peaks = splat(-HUGE_VALF);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) peaks = at_least(load(x + i), peaks);
  if (i < count)
    peaks = at_least(first_lanes_or(load(x + i, count - i), count - i, -HUGE_VALF), peaks);
  return largest_lane(peaks);
}

inline float extreme(const float* x, int64_t count, float sign) {
  Vec peaks = splat(-HUGE_VALF);
  for (int64_t i = 0; i < count; i += kLanes)
    peaks = larger(first_lanes_or(load(x + i, count - i) * sign, count - i, -HUGE_VALF), peaks);
  // Only NaN fails the comparison.
  const bool has_nan = sum_of_lanes(peaks >= -HUGE_VALF ? Vec{} : splat(1)) > 0;
  return has_nan ? NAN : largest_lane(peaks) * sign;
}

// Each stage takes all of a few runs, so that one run's waits are filled with another's work.
constexpr int64_t kRunsTogether = 4;
FERRY_INLINE void softmax_of_runs(const float* x, float* y, int64_t runs, int64_t count,
                                  bool logarithm) {
  float peaks[kRunsTogether];
  float normalisers[kRunsTogether];
  for (int64_t r = 0; r < runs; ++r) peaks[r] = largest_of(x + r * count, count);
  for (int64_t r = 0; r < runs; ++r) {
    const double total =
        sum_terms(count, Powers{{x + r * count, peaks[r]}, logarithm ? nullptr : y + r * count});
    normalisers[r] = static_cast<float>(logarithm ? std::log(total) : 1 / total);
  }
  for (int64_t r = 0; r < runs; ++r, x += count, y += count) {
    for (int64_t i = 0; i < count; i += kLanes) {
      store(y + i,
            logarithm ? load(x + i, count - i) - peaks[r] - normalisers[r]
                      : load(y + i, count - i) * normalisers[r],
            count - i);
    }
  }
}

// kLanes short runs, such as the scores of a few classes, with one run in each lane.
constexpr int64_t kShortRun = 24;
FERRY_INLINE void softmax_across_runs(const float* x, float* y, int64_t count) {
  float columns[kShortRun][kLanes];
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    for (int64_t i = 0; i < count; ++i) columns[i][lane] = x[lane * count + i];
  }
  Vec largest = splat(-HUGE_VALF);
  for (int64_t i = 0; i < count; ++i) largest = at_least(load(columns[i]), largest);
  Vec total = splat(0);
  for (int64_t i = 0; i < count; ++i) {
    const Vec power = exp_of_negative(load(columns[i]) - largest);
    store(columns[i], power, kLanes);
    total += power;
  }
  const Vec share = 1 / total;
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    for (int64_t i = 0; i < count; ++i) y[lane * count + i] = columns[i][lane] * share[lane];
  }
}

inline void softmax(const float* x, float* y, int64_t runs, int64_t count, bool logarithm) {
  if (count > kShortRun || logarithm) {
    for (int64_t r = 0; r < runs; r += kRunsTogether)
      softmax_of_runs(x + r * count, y + r * count, std::min(runs - r, kRunsTogether), count,
                      logarithm);
    return;
  }
  for (; runs >= kLanes; runs -= kLanes, x += kLanes * count, y += kLanes * count)
    softmax_across_runs(x, y, count);
  if (runs == 0) return;
  // The same way for the rest, so that equal rows get equal answers.
  float rest[kShortRun * kLanes] = {};
  std::memcpy(rest, x, runs * count * sizeof(float));
  softmax_across_runs(rest, rest, count);
  std::memcpy(y, rest, runs * count * sizeof(float));
}

inline void standardize(const float* x, float* y, int64_t count, bool centers, double epsilon) {
  const double share = 1 / static_cast<double>(count);
  const Differences spread{x, centers ? static_cast<float>(sum(x, count) * share) : 0};
  // The second pass recovers what a float32 mean loses when values lie far from zero.
  double lost = 0;
  double squares = 0;
  for (int64_t first = 0; first < count; first += kStretch) {
    const int64_t end = std::min(count, first + kStretch);
    Vec sums{};
    Vec square_sums{};
    for (int64_t i = first; i < end; i += kLanes) {
      const Vec difference =
          end - i >= kLanes ? spread(i, kLanes) : first_lanes_or(spread(i, end - i), end - i, 0);
      sums += difference;
      square_sums = multiply_add(difference, difference, square_sums);
    }
    lost += centers ? sum_of_lanes(sums) * share : 0;
    squares += sum_of_lanes(square_sums) * share;
  }
  const double variance = std::max(squares - lost * lost, 0.0);
  const auto scale = static_cast<float>(1 / std::sqrt(variance + epsilon));
  for (int64_t i = 0; i < count; i += kLanes)
    store(y + i, (spread(i, count - i) - static_cast<float>(lost)) * scale, count - i);
}

inline void column_moments(const float* x, int64_t rows, int64_t columns, float* moments) {
  float* sums = moments + columns;
  float* squares = sums + columns;
  std::memcpy(moments, x, columns * sizeof(float));
  std::memset(sums, 0, 2 * columns * sizeof(float));
  for (const float* row = x; row < x + rows * columns; row += columns) {
    for (int64_t i = 0; i < columns; i += kLanes) {
      const int64_t left = columns - i;
      const Vec difference = load(row + i, left) - load(x + i, left);
      store(sums + i, load(sums + i, left) + difference, left);
      store(squares + i, multiply_add(difference, difference, load(squares + i, left)), left);
    }
  }
}
