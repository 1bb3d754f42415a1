// Between panels of floats and panels of bfloat16 pairs, which pairs.h describes. Both take the
// floats of two terms, one after the other, for each line of `width` pairs.

// The nearest, and even in a tie. The result is the high half.
FERRY_INLINE Bits round_to_high_half(Vec x) {
  const Bits bits = (Bits)x;
  const Bits nearest = bits + 0x7FFF + ((bits >> 16) & 1);
  // NaN may have all of its fraction in the low half, or so much there that rounding would carry.
  return (Bits)(x >= -HUGE_VALF ? (Vec)nearest : (Vec)(bits | 0x400000)) & 0xFFFF0000;
}

inline void join_pairs(const float* floats, int64_t lines, int64_t width, float* pairs) {
  for (; lines > 0; --lines, floats += 2 * width, pairs += width) {
    for (int64_t i = 0; i < width; i += kLanes) {
      const Bits first = round_to_high_half(load(floats + i)) >> 16;
      store(pairs + i, (Vec)(first | round_to_high_half(load(floats + width + i))), kLanes);
    }
  }
}

inline void widen_pairs(const float* pairs, int64_t lines, int64_t width, float* floats) {
  for (; lines > 0; --lines, floats += 2 * width, pairs += width) {
    for (int64_t i = 0; i < width; i += kLanes) {
      const Bits both = (Bits)load(pairs + i);
      store(floats + i, (Vec)(both << 16), kLanes);
      store(floats + width + i, (Vec)(both & 0xFFFF0000), kLanes);
    }
  }
}
