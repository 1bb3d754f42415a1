// Constant weights with a scale folded in, as floats or as halves.
#pragma once

#include "core/order.h"
#include "lowering/weights.h"

namespace ferry::cuda {

// `scale` is empty, or has a number for each position on `axis`. Halves count in a unit that keeps
// the largest finite weight in their range.
lowering::Weights scaled_weights(const Tensor& source, DType type, const Order& order, size_t axis,
                                 const std::vector<double>& scale);

}  // namespace ferry::cuda
