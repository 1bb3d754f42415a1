// Kernels over one run of floats.

using ActivationKind = passes::Activation::Kind;

template <ActivationKind Kind>
void activate_as(float a, float b, const float* source, float* target, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    Vec x = load(source + i, count - i);
    if constexpr (Kind == ActivationKind::clamp) x = clamp(x, a, b);
    if constexpr (Kind == ActivationKind::leaky) x = x < 0 ? x * a : x;
    if constexpr (Kind == ActivationKind::hard_sigmoid)
      x = clamp(multiply_add(x, splat(a), splat(b)), 0, 1);
    if constexpr (Kind == ActivationKind::hard_swish)
      x *= clamp(multiply_add(x, splat(1.0F / 6), splat(0.5F)), 0, 1);
    if constexpr (Kind == ActivationKind::sigmoid) x = sigmoid(x);
    if constexpr (Kind == ActivationKind::tanh) x = tanh(x);
    if constexpr (Kind == ActivationKind::swish) x *= sigmoid(x * a);
    if constexpr (Kind == ActivationKind::gelu) x *= normal_cdf(x);
    if constexpr (Kind == ActivationKind::gelu_tanh)
      x *= sigmoid(x * multiply_add(x * x, splat(1.59576912F * 0.044715F), splat(1.59576912F)));
    if constexpr (Kind == ActivationKind::erf) x = erf(x);
    if constexpr (Kind == ActivationKind::exp) x = exp(x);
    if constexpr (Kind == ActivationKind::log) x = log(x);
    if constexpr (Kind == ActivationKind::elu) x = (x < 0 ? exp_less_one(x) * a : x) * b;
    if constexpr (Kind == ActivationKind::softplus) x = softplus(x);
    if constexpr (Kind == ActivationKind::softsign) x /= 1 + magnitude(x);
    if constexpr (Kind == ActivationKind::mish) x = mish(x);
    if constexpr (Kind == ActivationKind::magnitude) x = magnitude(x);
    if constexpr (Kind == ActivationKind::negate) x = -x;
    if constexpr (Kind == ActivationKind::reciprocal) x = 1 / x;
    if constexpr (Kind == ActivationKind::square) x *= x;
    if constexpr (Kind == ActivationKind::square_root) x = square_root(x);
    store(target + i, x, count - i);
  }
}

template <int... Kinds>
void activate_among(passes::Activation f, const float* x, float* y, int64_t count,
                    std::integer_sequence<int, Kinds...> /*all*/) {
  static constexpr void (*kVariants[])(float, float, const float*, float*, int64_t) = {
      activate_as<static_cast<ActivationKind>(Kinds)>...};
  kVariants[static_cast<int>(f.kind)](f.a, f.b, x, y, count);
}

inline void activate(passes::Activation f, const float* x, float* y, int64_t count) {
  if (f.kind == ActivationKind::none) return;
  activate_among(f, x, y, count, std::make_integer_sequence<int, passes::Activation::kKinds>());
}

inline void add_scaled(const float* x, float factor, float* y, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes)
    store(y + i, multiply_add(load(x + i, count - i), splat(factor), load(y + i, count - i)),
          count - i);
}
