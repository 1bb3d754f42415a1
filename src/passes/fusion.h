// Finding the operations that a product or a convolution can apply as it stores its result.
// Which of them to fuse, and how, is each back end's business.
#pragma once

#include "ops/normalization.h"
#include "passes/program.h"

namespace ferry::passes {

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

// Kind::none if the call is not one of the activations above, on floats.
Activation activation_of(const ops::Call& call);

// output = activation(x * scale + shift + residual)
struct Epilogue {
  ops::ChannelAffine affine;
  ValueId residual = kNoValue;
  Activation activation;
  ValueId output = kNoValue;
  std::vector<size_t> absorbed;  // operations that it replaces, in order
};

// Follows the output of operation `head` for as long as nothing else needs the steps between.
// `taken` marks the operations, counted from the segment's first, that another epilogue has.
Epilogue match_epilogue(const Segment& segment, size_t head, size_t channel_axis,
                        const std::vector<bool>& taken);

}  // namespace ferry::passes
