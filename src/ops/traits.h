// What an operator's declaration may say of its arithmetic, so that passes and back ends need not
// know its name.
#pragma once

#include <vector>

namespace ferry::ops {

// An element-wise function of floats that back ends can apply as they store a result.
struct Activation {
  enum class Kind {
    none,
    clamp,         // between a and b
    leaky,         // slope a below zero
    hard_sigmoid,  // a * x + b, between 0 and 1
    hard_swish,
    sigmoid,
    tanh,
    swish,  // x * sigmoid(a * x)
    gelu,
    gelu_tanh,
    erf,
    exp,
    log,
    elu,  // b * (a * (exp(x) - 1)) below zero, and b * x above
    softplus,
    softsign,
    mish,
    magnitude,
    negate,
    reciprocal,
    square,
    square_root,
  };
  static constexpr int kKinds = static_cast<int>(Kind::square_root) + 1;

  Kind kind = Kind::none;
  float a = 0;
  float b = 0;
};

// y = x * scale + shift, with one pair for each channel.
struct ChannelAffine {
  std::vector<double> scale;
  std::vector<double> shift;

  ChannelAffine then(const ChannelAffine& next) const;
};

// What becomes of an input that is nearly zero. It decides where subnormal numbers may be flushed.
enum class NearZero {
  other,
  stays_tiny,  // the result can be tiny because the input is
  steep,       // the result may be far from what zero would give
};

// What a pooling or a reduction makes of the elements that it gathers.
enum class Summary { other, sum, mean, maximum };

}  // namespace ferry::ops
