// The operations that a product or a convolution can apply as it stores its result.
#pragma once

#include "ops/normalization.h"
#include "passes/program.h"

namespace ferry::passes {

using ops::Activation;

struct Rewrite;

// output = activation(x * scale + shift + residual)
struct Epilogue {
  ops::ChannelAffine affine;
  ValueId residual = kNoValue;
  Activation activation;
  ValueId output = kNoValue;
  std::vector<size_t> absorbed;          // operations that it replaces, in order
  std::vector<const Rewrite*> rewrites;  // those that built it, in order
};

}  // namespace ferry::passes
