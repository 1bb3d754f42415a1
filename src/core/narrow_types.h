// The codes of the narrow types: floats of 8 bits or fewer, and integers of 4 or 2.
#pragma once

#include "core/dtype.h"

namespace ferry {

// How a number becomes a narrow float.
struct Rounding {
  enum class Mode { nearest, up, down };

  // Whether one that is out of range becomes the largest, and not infinity or NaN.
  bool saturates = false;
  // For float8e8m0, which holds only powers of two. The others round to the nearest, ties to even.
  Mode mode = Mode::nearest;
};

// Integers are truncated, and wrap.
uint8_t narrow_code(DType type, double value, Rounding rounding = {});

// The number for each of the type's codes.
const float* narrow_values(DType type);

// Packed elements are a stream of bits, which starts at the low end of the first byte.
inline uint8_t code_at(const void* data, int bits, int64_t index) {
  const auto* first = static_cast<const uint8_t*>(data) + index * bits / 8;
  const auto shift = static_cast<int>(index * bits % 8);
  const unsigned both = first[0] | (shift + bits > 8 ? first[1] << 8 : 0);
  return static_cast<uint8_t>(both >> shift & ((1U << bits) - 1));
}

// Elements must be written in order, since the later bits of a byte are cleared.
void append_code(void* data, int bits, int64_t index, uint8_t code);

}  // namespace ferry
