// One step of an optimiser, as a device's kernel takes it.
#pragma once

#include <cstdint>

namespace ferry::runtime {

// With g the gradient, AdamW makes
//   mean += (1 - momentum) * (g - mean)
//   square += (1 - square_momentum) * (g * g - square)
//   weight = (1 - decay) * weight - rate * mean / (sqrt(square) + epsilon)
// and SGD makes
//   mean = momentum * mean + g + decay * weight
//   weight -= rate * mean
struct WeightUpdate {
  double rate = 0;
  double decay = 0;
  double momentum = 0;
  double square_momentum = 0;
  double epsilon = 0;
};

// Neighbouring weights. SGD has no `squares`, and without momentum no `means`.
template <class Real>
struct WeightRun {
  Real* weights;
  const Real* gradients;
  Real* means;
  Real* squares;
  int64_t count;
};

// False if a weight or a square is no longer finite.
using UpdateKernel = bool (*)(const WeightUpdate& update, const WeightRun<float>& run);

}  // namespace ferry::runtime
