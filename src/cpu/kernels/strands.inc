// Kernels that take a run of floats together.

// The sum of f(x) over a run. It goes on in double every so often, since a run may be a whole
// vocabulary. `at` is given a position and how many floats remain.
template <class Terms>
FERRY_INLINE double sum_terms(int64_t count, Terms at) {
  constexpr int64_t kStretch = int64_t{64} * kLanes;
  double total = 0;
  int64_t i = 0;
  while (i + kLanes <= count) {
    Vec sums = splat(0);
    for (const int64_t end = std::min(count, i + kStretch); i + kLanes <= end; i += kLanes)
      sums += at(i, kLanes);
    float stretch = 0;
    for (int lane = 0; lane < kLanes; ++lane) stretch += sums[lane];
    total += stretch;
  }
  if (i == count) return total;
  const Vec rest = at(i, count - i);
  for (int lane = 0; lane < count - i; ++lane) total += rest[lane];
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

struct Squares {
  Differences differences;
  FERRY_INLINE Vec operator()(int64_t i, int64_t count) const {
    const Vec difference = differences(i, count);
    return difference * difference;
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
  float largest = -HUGE_VALF;
  for (int lane = 0; lane < kLanes; ++lane) largest = peaks[lane] > largest ? peaks[lane] : largest;
  for (; i < count; ++i) largest = x[i] > largest ? x[i] : largest;
  return largest;
}

FERRY_INLINE void softmax_of_run(const float* x, float* y, int64_t count, bool logarithm) {
  const Differences below{x, largest_of(x, count)};
  const double total = sum_terms(count, Powers{below, logarithm ? nullptr : y});
  const auto normaliser = static_cast<float>(logarithm ? std::log(total) : 1 / total);
  for (int64_t i = 0; i < count; i += kLanes) {
    store(y + i, logarithm ? below(i, count - i) - normaliser : load(y + i, count - i) * normaliser,
          count - i);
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
    for (int64_t at = 0; at < runs * count; at += count)
      softmax_of_run(x + at, y + at, count, logarithm);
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
  const auto size = static_cast<double>(count);
  // A second pass recovers what a float32 mean loses when values lie far from zero.
  const Differences spread{x, centers ? static_cast<float>(sum(x, count) / size) : 0};
  const double lost = centers ? sum_terms(count, spread) / size : 0;
  const double variance = std::max(sum_terms(count, Squares{spread}) / size - lost * lost, 0.0);
  const auto scale = static_cast<float>(1 / std::sqrt(variance + epsilon));
  for (int64_t i = 0; i < count; i += kLanes)
    store(y + i, (spread(i, count - i) - static_cast<float>(lost)) * scale, count - i);
}
