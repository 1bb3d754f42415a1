// Dense layers and convolutions whose input is codes too, so that a device can multiply bytes.
// coded_weights.cpp declares them.
#pragma once

#include "ops/quantized/coding.h"

namespace ferry::ops::quantized {

// Which of their inputs these are. Each is followed by its zero point, which may be left out.
constexpr size_t kWeightScale = 3;
constexpr size_t kInputScale = 5;

// No sum of this many products of bytes overflows an int32.
constexpr int64_t kMostByteTerms = 1 << 15;

// Two signed weights whose sum is within this, times any unsigned bytes, add up within an int16.
// Without VNNI, x86 is faster where that holds of every pair of neighbouring terms.
constexpr int kLargestPair = 128;

// The axis of a layer's weights that has a position for each channel of its output.
size_t filter_axis(const Node& layer, const Tensor& weights);

// Whether a layer with coded weights has constant bytes for them, with a scale and a zero point for
// all or for each filter, and sums that are safe. It asks nothing of the first input.
bool suits_integers(const Call& layer);

// The same without the limit on sums, and the first input must be bytes or be rounded to them.
bool has_byte_operands(const Call& layer);

// The layer that does what one with coded weights would do after a DequantizeLinear with these
// inputs, which has one scale.
Node with_coded_input(Node layer, const std::vector<std::string>& input);

// The layer that first rounds its input to bytes, with one scale or with one for each row. A
// convolution's rows are its examples.
Node with_rounded_input(Node layer, bool by_row);
inline bool rounds_by_row(const Node& layer) { return layer.integer("by_row", 0) != 0; }

}  // namespace ferry::ops::quantized
