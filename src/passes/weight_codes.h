// From a layer's floats to int8 codes, with a scale for each position on one axis.
#pragma once

#include "passes/rewrites/patch_builder.h"

namespace ferry::passes {

struct WeightCodes {
  Tensor codes;
  Tensor scales;  // of the weights' own type
};

// Whether a constant is an array of floats that is large enough, with enough for each scale.
bool is_worth_coding(const Tensor& weights, size_t axis);

// Nothing if a weight is not finite.
std::optional<WeightCodes> code_weights(const Tensor& weights, size_t axis);

// For a dense layer or a convolution whose filters are on `axis`. Neighbouring terms keep within
// ops::quantized::kLargestPair, which costs under half a bit. A dense layer's weights are first
// divided by `factors`, if there are any: one for each of its inputs.
std::optional<WeightCodes> code_filters(const Tensor& weights, size_t axis,
                                        const std::vector<double>& factors);

// Adds both to a patch, named after the weights that they replace, and gives the node that would
// decode them. It is DequantizeLinear under a name of ferry's own, since old opsets lack that.
Node decoder_of(const WeightCodes& coded, const std::string& name, size_t axis,
                PatchBuilder& patch);

}  // namespace ferry::passes
