// Finding the operations that a product or a convolution can apply as it stores its result.
// Which of them to fuse, and how, is each back end's business.
#pragma once

#include "ops/normalization.h"
#include "passes/program.h"

namespace ferry::passes {

using ops::Activation;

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
