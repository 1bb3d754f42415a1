// Loads, stores and mathematical functions on vectors.

using Bits = uint32_t __attribute__((vector_size(sizeof(Vec))));

FERRY_INLINE Vec load(const float* source) {
  Vec x;
  std::memcpy(&x, source, sizeof x);
  return x;
}

// These touch no more than `count` floats.
FERRY_INLINE Vec load(const float* source, int64_t count) {
  return count >= kLanes ? load(source) : load_part(source, static_cast<int>(count));
}

FERRY_INLINE void store(float* target, Vec x, int64_t count) {
  if (count >= kLanes) {
    std::memcpy(target, &x, sizeof x);
  } else {
    store_part(target, x, static_cast<int>(count));
  }
}

FERRY_INLINE Vec clamp(Vec x, float low, float high) {
  return at_most(splat(high), at_least(splat(low), x));
}

// NaN in either wins. Only NaN fails the comparison.
FERRY_INLINE Vec larger(Vec a, Vec b) { return a >= -HUGE_VALF ? at_least(a, b) : a; }

// exp(x) = (1 + fraction) * 2^exponent
struct SplitExponential {
  Vec fraction;
  Vec exponent;
};

// Adding this rounds a float to a whole number, and leaves that number in its low bits.
constexpr float kRounder = 0x1.8p23F;

FERRY_INLINE Vec round_whole(Vec x) { return x + kRounder - kRounder; }
FERRY_INLINE Vec power_of_two(Vec whole) { return (Vec)(((Bits)(whole + kRounder) + 127) << 23); }

FERRY_INLINE SplitExponential split_exponential(Vec x) {
  const Vec exponent = round_whole(x * 1.44269504F);
  // ln 2 in two parts, the first so short that its product is exact.
  Vec r = multiply_add(exponent, splat(-0.693359375F), x);
  r = multiply_add(exponent, splat(2.12194440e-4F), r);
  // Taylor's series to r^7. With |r| <= ln(2) / 2, the remainder is below 6e-9.
  Vec sum = multiply_add(r, splat(1.0F / 5040), splat(1.0F / 720));
  sum = multiply_add(sum, r, splat(1.0F / 120));
  sum = multiply_add(sum, r, splat(1.0F / 24));
  sum = multiply_add(sum, r, splat(1.0F / 6));
  sum = multiply_add(sum, r, splat(0.5F));
  return {multiply_add(sum * r, r, r), exponent};
}

// This, sigmoid() and tanh() are tested to a relative error of 4e-7.
FERRY_INLINE Vec exp(Vec x) {
  const SplitExponential e = split_exponential(clamp(x, -110, 100));
  // Two factors, so that the extremes overflow and underflow as they should.
  const Vec half = round_whole(e.exponent * 0.5F);
  return (e.fraction + 1) * power_of_two(half) * power_of_two(e.exponent - half);
}

FERRY_INLINE Vec sigmoid(Vec x) { return 1 / (1 + exp(-x)); }

// Through exp(2x) - 1, which keeps its precision near zero.
FERRY_INLINE Vec tanh(Vec x) {
  const SplitExponential e = split_exponential(clamp(x + x, -20, 20));
  const Vec scale = power_of_two(e.exponent);
  const Vec less_one = multiply_add(e.fraction, scale, scale - 1);
  return less_one / (less_one + 2);
}
