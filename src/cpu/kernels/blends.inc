// Resizing along one axis.

// Items [first, last), each of `length` floats. `y` is the place of the first.
inline void blend_runs(const Blend blend, int64_t first, int64_t last, int64_t length,
                       const float* x, float* y) {
  for (int64_t item = first; item < last; ++item, y += length) {
    const int64_t terms = blend.starts[item + 1] - blend.starts[item];
    const int64_t* sources = blend.sources + blend.starts[item];
    const float* weights = blend.weights + blend.starts[item];
    if (terms == 2) {
      const float* a = x + sources[0];
      const float* b = x + sources[1];
      const Vec a_weight = splat(weights[0]);
      const Vec b_weight = splat(weights[1]);
      for (int64_t i = 0; i < length; i += kLanes) {
        const int64_t left = length - i;
        store(y + i, multiply_add(load(b + i, left), b_weight, load(a + i, left) * a_weight), left);
      }
      continue;
    }
    for (int64_t i = 0; i < length; i += kLanes) {
      Vec sum = splat(blend.fills[item]);
      for (int64_t term = 0; term < terms; ++term)
        sum = multiply_add(load(x + sources[term] + i, length - i), splat(weights[term]), sum);
      store(y + i, sum, length - i);
    }
  }
}

FERRY_INLINE Vec pick_lanes(Vec x, const uint32_t* lanes) {
  Bits picks;
  std::memcpy(&picks, lanes, sizeof picks);
#ifdef __clang__
  Vec y{};
  FERRY_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) y[lane] = x[picks[lane]];
  return y;
#else
  return __builtin_shuffle(x, picks);
#endif
}

// Each line goes from `from` floats to `to`, whose vectors are the items.
inline void blend_lanes(const Blend blend, int64_t lines, int64_t from, int64_t to, const float* x,
                        float* y) {
  for (; lines > 0; --lines, x += from, y += to) {
    for (int64_t i = 0, item = 0; i < to; i += kLanes, ++item) {
      Vec sum = load(blend.fills + i);
      for (int64_t term = blend.starts[item]; term < blend.starts[item + 1]; ++term) {
        const int64_t source = blend.sources[term];
        const Vec picked = pick_lanes(load(x + source, from - source), blend.picks + term * kLanes);
        const Vec weights = load(blend.weights + term * kLanes);
        sum = weights != 0 ? multiply_add(picked, weights, sum) : sum;
      }
      store(y + i, sum, to - i);
    }
  }
}
