// The optimisers' steps, as runtime/weight_update.h defines them.

// These give a vector that is NaN somewhere if a result is not finite, and is otherwise zero.
inline Vec update_by_adamw(const runtime::WeightUpdate& update, runtime::WeightRun<float> run) {
  const Vec kept = splat(static_cast<float>(1 - update.decay));
  const Vec descent = splat(static_cast<float>(-update.rate));
  const Vec mean_share = splat(static_cast<float>(1 - update.momentum));
  const Vec square_share = splat(static_cast<float>(1 - update.square_momentum));
  const Vec epsilon = splat(static_cast<float>(update.epsilon));
  Vec spoilt{};
  for (int64_t i = 0; i < run.count; i += kLanes) {
    const int64_t left = run.count - i;
    const Vec gradient = load(run.gradients + i, left);
    Vec mean = load(run.means + i, left);
    Vec square = load(run.squares + i, left);
    mean = multiply_add(mean_share, gradient - mean, mean);
    square = multiply_add(square_share, multiply_add(gradient, gradient, -square), square);
    const Vec weight = multiply_add(descent, mean / (square_root(square) + epsilon),
                                    load(run.weights + i, left) * kept);
    store(run.means + i, mean, left);
    store(run.squares + i, square, left);
    store(run.weights + i, weight, left);
    spoilt = multiply_add(weight + square, Vec{}, spoilt);
  }
  return spoilt;
}

inline Vec update_by_sgd(const runtime::WeightUpdate& update, runtime::WeightRun<float> run) {
  const Vec decay = splat(static_cast<float>(update.decay));
  const Vec descent = splat(static_cast<float>(-update.rate));
  const Vec momentum = splat(static_cast<float>(update.momentum));
  Vec spoilt{};
  for (int64_t i = 0; i < run.count; i += kLanes) {
    const int64_t left = run.count - i;
    Vec weight = load(run.weights + i, left);
    Vec direction = multiply_add(decay, weight, load(run.gradients + i, left));
    if (run.means != nullptr) {
      direction = multiply_add(momentum, load(run.means + i, left), direction);
      store(run.means + i, direction, left);
    }
    weight = multiply_add(descent, direction, weight);
    store(run.weights + i, weight, left);
    spoilt = multiply_add(weight, Vec{}, spoilt);
  }
  return spoilt;
}

inline bool update_weights(const runtime::WeightUpdate& update,
                           const runtime::WeightRun<float>& run) {
  const Vec spoilt =
      run.squares != nullptr ? update_by_adamw(update, run) : update_by_sgd(update, run);
  bool is_finite = true;
  for (int lane = 0; lane < kLanes; ++lane) is_finite = is_finite && spoilt[lane] == 0;
  return is_finite;
}
