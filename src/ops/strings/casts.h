// What a cast makes of strings, and of numbers that become strings.
#pragma once

#include "core/tensor.h"

namespace ferry::ops::strings {

// Floats get eight digits, as in ONNX Runtime.
Tensor spelled(const Tensor& numbers);

// In float64 or int64, as suits the `type`. Gives an input error for a text that is no number.
Tensor parsed(const Tensor& strings, DType type);

}  // namespace ferry::ops::strings
