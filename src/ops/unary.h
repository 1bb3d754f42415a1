#pragma once

#include <array>

#include "ops/operator.h"

namespace ferry::ops {

// The two numbers that an element-wise operator takes from its attributes, defaults applied:
// in the order in which ONNX lists them.
std::array<double, 2> unary_settings(const Node& node);

// Clip's lower and upper bound. Its inputs, if any, must be constants.
std::array<double, 2> clip_bounds(const Call& call);

}  // namespace ferry::ops
