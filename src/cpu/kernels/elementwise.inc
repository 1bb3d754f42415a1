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
    store(target + i, x, count - i);
  }
}

inline void activate(passes::Activation f, const float* x, float* y, int64_t count) {
  switch (f.kind) {
    case ActivationKind::none: return;
    case ActivationKind::clamp: return activate_as<ActivationKind::clamp>(f.a, f.b, x, y, count);
    case ActivationKind::leaky: return activate_as<ActivationKind::leaky>(f.a, f.b, x, y, count);
    case ActivationKind::hard_sigmoid:
      return activate_as<ActivationKind::hard_sigmoid>(f.a, f.b, x, y, count);
    case ActivationKind::hard_swish:
      return activate_as<ActivationKind::hard_swish>(f.a, f.b, x, y, count);
    case ActivationKind::sigmoid:
      return activate_as<ActivationKind::sigmoid>(f.a, f.b, x, y, count);
    case ActivationKind::tanh: return activate_as<ActivationKind::tanh>(f.a, f.b, x, y, count);
  }
}

template <Arithmetic Operation>
void combine_as(const float* a, int64_t a_step, const float* b, int64_t b_step, float* y,
                int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    Vec x = a_step == 0 ? splat(*a) : load(a + i, count - i);
    const Vec other = b_step == 0 ? splat(*b) : load(b + i, count - i);
    if constexpr (Operation == Arithmetic::add) x += other;
    if constexpr (Operation == Arithmetic::subtract) x -= other;
    if constexpr (Operation == Arithmetic::multiply) x *= other;
    if constexpr (Operation == Arithmetic::divide) x /= other;
    store(y + i, x, count - i);
  }
}

inline void combine(Arithmetic arithmetic, const float* a, int64_t a_step, const float* b,
                    int64_t b_step, float* y, int64_t count) {
  switch (arithmetic) {
    case Arithmetic::add: return combine_as<Arithmetic::add>(a, a_step, b, b_step, y, count);
    case Arithmetic::subtract:
      return combine_as<Arithmetic::subtract>(a, a_step, b, b_step, y, count);
    case Arithmetic::multiply:
      return combine_as<Arithmetic::multiply>(a, a_step, b, b_step, y, count);
    case Arithmetic::divide: return combine_as<Arithmetic::divide>(a, a_step, b, b_step, y, count);
  }
}

inline void softmax(const float* x, float* y, int64_t count, bool logarithm) {
  float largest = -HUGE_VALF;
  for (int64_t i = 0; i < count; ++i) largest = x[i] > largest ? x[i] : largest;
  // Summed in double, since a row may be a whole vocabulary.
  double total = 0;
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vec power = exp(load(x + i, count - i) - largest);
    for (int lane = 0; lane < kLanes && i + lane < count; ++lane) total += power[lane];
    if (!logarithm) store(y + i, power, count - i);
  }
  const auto normaliser = static_cast<float>(logarithm ? std::log(total) : total);
  for (int64_t i = 0; i < count; i += kLanes) {
    store(y + i,
          logarithm ? load(x + i, count - i) - largest - normaliser
                    : load(y + i, count - i) / normaliser,
          count - i);
  }
}
