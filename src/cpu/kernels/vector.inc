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

// The first `count` lanes of x, and `fill` in the others.
FERRY_INLINE Vec first_lanes_or(Vec x, int64_t count, float fill) {
  static constexpr float kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(kNumbers) < static_cast<float>(count) ? x : splat(fill);
}

// These go through four lanes at a time.
using FourLanes = float __attribute__((vector_size(16)));

FERRY_INLINE float sum_of_lanes(Vec x) {
  FourLanes parts[kLanes / 4];
  std::memcpy(parts, &x, sizeof x);
  FourLanes sums = parts[0];
  FERRY_UNROLL
  for (int i = 1; i < kLanes / 4; ++i) sums += parts[i];
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

// For lanes that are not NaN.
FERRY_INLINE float largest_lane(Vec x) {
  FourLanes parts[kLanes / 4];
  std::memcpy(parts, &x, sizeof x);
  FourLanes peaks = parts[0];
  FERRY_UNROLL
  for (int i = 1; i < kLanes / 4; ++i) peaks = parts[i] > peaks ? parts[i] : peaks;
  const float even = peaks[0] > peaks[2] ? peaks[0] : peaks[2];
  const float odd = peaks[1] > peaks[3] ? peaks[1] : peaks[3];
  return even > odd ? even : odd;
}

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
  // In pairs, which do not wait for each other.
  const Vec square = r * r;
  Vec sum = multiply_add(r, splat(1.0F / 5040), splat(1.0F / 720));
  sum = multiply_add(sum, square, multiply_add(r, splat(1.0F / 120), splat(1.0F / 24)));
  sum = multiply_add(sum, square, multiply_add(r, splat(1.0F / 6), splat(0.5F)));
  return {multiply_add(sum, square, r), exponent};
}

// This, sigmoid() and tanh() are tested to a relative error of 4e-7.
FERRY_INLINE Vec exp(Vec x) {
  const SplitExponential e = split_exponential(clamp(x, -110, 100));
  // Two factors, so that the extremes overflow and underflow as they should.
  const Vec half = round_whole(e.exponent * 0.5F);
  return (e.fraction + 1) * power_of_two(half) * power_of_two(e.exponent - half);
}

// One factor is enough here: the exponent stays between -126 and 128, which is infinity.
FERRY_INLINE Vec sigmoid(Vec x) {
  const SplitExponential e = split_exponential(clamp(-x, -87, 89));
  return 1 / multiply_add(e.fraction + 1, power_of_two(e.exponent), splat(1));
}

// For x from -87 to 88. It keeps its precision near zero.
FERRY_INLINE Vec exp_less_one(Vec x) {
  const SplitExponential e = split_exponential(clamp(x, -87, 88));
  const Vec scale = power_of_two(e.exponent);
  return multiply_add(e.fraction, scale, scale - 1);
}

// For x <= 0. It is 0 from where the true value would be subnormal.
FERRY_INLINE Vec exp_of_negative(Vec x) {
  const SplitExponential e = split_exponential(at_least(splat(-88), x));
  const Vec scale = power_of_two(e.exponent);
  return multiply_add(e.fraction, scale, scale);
}

// For a `y` that has the sign of x already, unless it is zero.
FERRY_INLINE Vec signed_as(Vec x, Vec y) { return (Vec)((Bits)y | ((Bits)x & 0x80000000U)); }

FERRY_INLINE Vec tanh(Vec x) {
  const Vec less_one = exp_less_one(x + x);
  return signed_as(x, less_one / (less_one + 2));
}

// log(1 + u) for u from -0.3 to 1, as twice the series of atanh(u / (2 + u)).
FERRY_INLINE Vec log_of_one_plus(Vec u) {
  const Vec s = u / (u + 2);
  Vec sum = splat(2.0F / 13);
  FERRY_UNROLL
  for (int power = 11; power > 0; power -= 2)
    sum = multiply_add(sum, s * s, splat(2.0F / static_cast<float>(power)));
  return sum * s;
}

FERRY_INLINE Vec log(Vec x) {
  // A subnormal number is first made normal.
  const Vec normal = x < 0x1p-126F ? x * 0x1p23F : x;
  const Vec offset = x < 0x1p-126F ? splat(kRounder + 127 + 23) : splat(kRounder + 127);
  // x = mantissa * 2^exponent, with the mantissa between the roots of 1/2 and 2.
  constexpr uint32_t kRootOfHalf = 0x3F3504F3;
  const Bits shifted = (Bits)normal + (0x3F800000 - kRootOfHalf);
  const Vec mantissa = (Vec)((shifted & 0x7FFFFF) + kRootOfHalf);
  const Vec exponent = (Vec)((shifted >> 23) + (Bits)splat(kRounder)) - offset;
  const Vec y = multiply_add(exponent, splat(0.693147181F), log_of_one_plus(mantissa - 1));
  return x < 0 ? splat(NAN) : x == 0 ? splat(-HUGE_VALF) : x < HUGE_VALF ? y : x;
}

// The normal distribution's share beyond x >= 0, within 7e-8 before rounding. It is 2 to the power
// of a polynomial that only falls, and is 0 from 10.2 on. Both polynomials are minimax fits.
FERRY_INLINE Vec normal_tail(Vec x) {
  Vec power = splat(-2.33473578e-6F);
  FERRY_UNROLL
  for (const float term : {3.37350731e-5F, -1.61279768e-4F, -1.91740406e-4F, 7.12691769e-3F,
                           -0.052533653F, -0.459198267F, -1.15110604F, -1.0F})
    power = multiply_add(power, x, splat(term));
  power = at_least(splat(-127), power);
  // The low bits of this hold the biased exponent.
  const Vec rounded = power + (kRounder + 127);
  const Vec rest = power - (rounded - (kRounder + 127));
  Vec fraction = splat(1.32647388e-3F);
  FERRY_UNROLL
  for (const float term : {9.67151669e-3F, 0.0555073375F, 0.24022242F, 0.693146978F, 1.0F})
    fraction = multiply_add(fraction, rest, splat(term));
  return fraction * (Vec)((Bits)rounded << 23);
}

FERRY_INLINE Vec magnitude(Vec x) { return (Vec)((Bits)x & 0x7FFFFFFFU); }

FERRY_INLINE Vec softplus(Vec x) {
  return at_least(splat(0), x) + log_of_one_plus(exp_of_negative(-magnitude(x)));
}

// tanh(softplus(x)) is n / (n + 2).
FERRY_INLINE Vec mish(Vec x) {
  const Vec power = exp(at_most(splat(20), x));
  const Vec n = power * (power + 2);
  return x * (n / (n + 2));
}

FERRY_INLINE Vec normal_cdf(Vec x) {
  const Vec tail = normal_tail(magnitude(x));
  return x < 0 ? tail : 1 - tail;
}

// Below 1/2 by Taylor's series, which keeps its precision near zero.
FERRY_INLINE Vec erf(Vec x) {
  const Vec square = x * x;
  Vec sum = multiply_add(square, splat(-1.0F / 1320), splat(1.0F / 216));
  sum = multiply_add(sum, square, splat(-1.0F / 42));
  sum = multiply_add(sum, square, splat(1.0F / 10));
  sum = multiply_add(sum, square, splat(-1.0F / 3));
  sum = multiply_add(sum, square, splat(1));
  const Vec far = multiply_add(normal_tail(magnitude(x) * 1.41421356F), splat(-2), splat(1));
  return square < 0.25F ? sum * x * 1.12837917F : x < 0 ? -far : far;
}

FERRY_INLINE Vec round_to_even(Vec x) {
  const Vec size = magnitude(x);
  return size < 0x1p23F ? signed_as(x, size + 0x1p23F - 0x1p23F) : x;
}

// sin(x + quarters * pi / 2), for |x| up to kLargestAngle.
constexpr float kLargestAngle = 8192;
FERRY_INLINE Vec turned_sine(Vec x, uint32_t quarters) {
  const Vec turns = round_whole(x * 0.636619772F);
  // pi / 2 in three parts, the first two so short that their products are exact.
  Vec r = multiply_add(turns, splat(-0x1.92p0F), x);
  r = multiply_add(turns, splat(-0x1.fb4p-12F), r);
  r = multiply_add(turns, splat(-0x1.4442d2p-24F), r);
  // Taylor's series. With |r| <= pi / 4, their remainders are below 3e-8.
  Vec sine = splat(1.0F / 362880);
  FERRY_UNROLL
  for (const float term : {-1.0F / 5040, 1.0F / 120, -1.0F / 6, 1.0F})
    sine = multiply_add(sine, r * r, splat(term));
  Vec cosine = splat(1.0F / 40320);
  FERRY_UNROLL
  for (const float term : {-1.0F / 720, 1.0F / 24, -0.5F, 1.0F})
    cosine = multiply_add(cosine, r * r, splat(term));
  const Bits quadrant = (Bits)(turns + kRounder) + quarters;
  return (Vec)((Bits)((quadrant & 1) != 0 ? cosine : sine * r) ^ (quadrant & 2) << 30);
}
