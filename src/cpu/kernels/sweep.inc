// The primitives of chains, over a block of rows.

template <Arithmetic How>
FERRY_INLINE Vec sine_or_cosine(Vec x) {
  Vec y = turned_sine(x, How == Arithmetic::cosine ? 1 : 0);
  if (largest_lane(at_least(magnitude(x), Vec{})) <= kLargestAngle) return y;
  for (int lane = 0; lane < kLanes; ++lane) {
    if (std::fabs(x[lane]) > kLargestAngle)
      y[lane] = How == Arithmetic::cosine ? std::cos(x[lane]) : std::sin(x[lane]);
  }
  return y;
}

template <Arithmetic How>
FERRY_INLINE Vec primitive(Vec a, [[maybe_unused]] Vec b, [[maybe_unused]] Vec c) {
  if constexpr (How == Arithmetic::add) a += b;
  if constexpr (How == Arithmetic::subtract) a -= b;
  if constexpr (How == Arithmetic::multiply) a *= b;
  if constexpr (How == Arithmetic::divide) a /= b;
  if constexpr (How == Arithmetic::maximum) a = larger(a, b);
  if constexpr (How == Arithmetic::minimum) a = -larger(-a, -b);
  if constexpr (How == Arithmetic::leak) a = a < 0 ? a * b : a;
  if constexpr (How == Arithmetic::power) {
    for (int lane = 0; lane < kLanes; ++lane) a[lane] = std::pow(a[lane], b[lane]);
  }
  if constexpr (How == Arithmetic::equal) a = a == b ? splat(1) : Vec{};
  if constexpr (How == Arithmetic::unequal) a = a == b ? Vec{} : splat(1);
  if constexpr (How == Arithmetic::less) a = a < b ? splat(1) : Vec{};
  if constexpr (How == Arithmetic::less_or_equal) a = a <= b ? splat(1) : Vec{};
  if constexpr (How == Arithmetic::choose) a = a == 0 ? c : b;
  if constexpr (How == Arithmetic::round) a = round_to_even(a);
  if constexpr (How == Arithmetic::floor) {
    const Vec nearest = round_to_even(a);
    a = nearest > a ? nearest - 1 : nearest;
  }
  if constexpr (How == Arithmetic::sine || How == Arithmetic::cosine) a = sine_or_cosine<How>(a);
  return a;
}

// One row of an operand. One that the primitive does not take is never read.
template <bool IsTaken>
struct StripRow {
  FERRY_INLINE StripRow(const Strip& strip, int64_t row) {
    if constexpr (IsTaken) {
      values = strip.values + row * strip.row_stride;
      moves = strip.step != 0;
      first = splat(*values);
    }
  }
  FERRY_INLINE Vec operator()(int64_t i, int64_t count) const {
    return moves ? load(values + i, count) : first;
  }

  const float* values = nullptr;
  bool moves = false;
  Vec first{};
};

template <Arithmetic How>
void sweep_as(const Sweep& given) {
  // Copied, since the compiler must assume that each store could change the original.
  const Sweep s = given;
  for (int64_t row = 0; row < s.rows; ++row) {
    const StripRow<true> a(s.operands[0], row);
    const StripRow<(ops::operand_count(How) > 1)> b(s.operands[1], row);
    const StripRow<(ops::operand_count(How) > 2)> c(s.operands[2], row);
    float* y = s.output + row * s.output_stride;
    int64_t i = 0;
    for (; i + kLanes <= s.length; i += kLanes)
      store(y + i, primitive<How>(a(i, kLanes), b(i, kLanes), c(i, kLanes)), kLanes);
    if (const int64_t left = s.length - i; left > 0)
      store(y + i, primitive<How>(a(i, left), b(i, left), c(i, left)), left);
  }
}

template <int... Hows>
void sweep_among(Arithmetic how, const Sweep& s, std::integer_sequence<int, Hows...> /*all*/) {
  static constexpr void (*kVariants[])(const Sweep&) = {sweep_as<static_cast<Arithmetic>(Hows)>...};
  kVariants[static_cast<int>(how)](s);
}

inline void sweep(Arithmetic how, const Sweep& s) {
  if (s.length > 0) sweep_among(how, s, std::make_integer_sequence<int, ops::kPrimitives>());
}

inline void combine(Arithmetic how, const float* a, int64_t a_step, const float* b, int64_t b_step,
                    float* y, int64_t count) {
  sweep(how, {{{a, 0, a_step}, {b, 0, b_step}, {}}, y, 0, 1, count});
}
