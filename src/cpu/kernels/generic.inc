// What all.inc needs, in the compiler's generic vectors of kLanes floats.

using Vec = float __attribute__((vector_size(4 * kLanes)));

FERRY_INLINE Vec splat(float x) { return x - Vec{}; }
FERRY_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
FERRY_INLINE Vec at_least(Vec bound, Vec x) { return bound > x ? bound : x; }
FERRY_INLINE Vec at_most(Vec bound, Vec x) { return bound < x ? bound : x; }

FERRY_INLINE Vec square_root(Vec x) {
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = std::sqrt(x[lane]);
  return x;
}

inline Vec load_part(const float* source, int count) {
  Vec x{};
  std::memcpy(&x, source, count * sizeof(float));
  return x;
}

inline void store_part(float* target, Vec x, int count) {
  std::memcpy(target, &x, count * sizeof(float));
}
