// The one rule for the type that a value is stored in while a model runs. A program records the
// answer for each of its values, and plans and back ends read it there.
#pragma once

#include "core/dtype.h"

namespace ferry::passes {

// Integers and booleans keep their declared width, or a byte if that is less. Floats of any width
// take the model's precision.
inline DType storage_type(DType declared, Precision precision) {
  if (!is_float(declared)) return unpacked_type(declared);
  if (precision == Precision::mixed && declared == DType::f64) return DType::f64;
  return precision == Precision::float64 ? DType::f64 : DType::f32;
}

}  // namespace ferry::passes
