// Pieces that translators build with. Those on shapes fold away once the input's shape is known.
#pragma once

#include "formats/mxnet/translation.h"

namespace ferry::formats::mxnet {

using Operands = std::vector<Operand>;

inline Operand with_rank(Operand operand, std::optional<int64_t> rank) {
  return {std::move(operand.name), rank};
}

inline Attributes on_axis(int64_t axis) { return {{"axis", Attribute::of_int(axis)}}; }

Ints joined(Ints first, const Ints& second);
Operands all_inputs(const Layer& layer);

// Every value of MXNet's is taken to be a float, so indices and conditions are cast.
Operand cast_to(const Layer& layer, const Operand& x, DType type);

// These give vectors of int64.
Operand shape_of(const Layer& layer, const Operand& x, int64_t first = 0, int64_t last = INT32_MAX);
Operand size_at(const Layer& layer, const Operand& x, int64_t axis);
Operand rank_of(const Layer& layer, const Operand& x);
Operand all_axes(const Layer& layer, const Operand& x);

Operand concatenated(const Layer& layer, const Operands& parts, int64_t axis);
Operand reshaped(const Layer& layer, const Operand& x, const Operand& shape,
                 std::optional<int64_t> rank);
Operand reshaped_like(const Layer& layer, const Operand& x, const Operand& model);
Operand flattened(const Layer& layer, const Operand& x, int64_t axis = 1);
Operand transposed(const Layer& layer, const Operand& x, const Ints& order);
Operand with_axes_swapped(const Layer& layer, const Operand& x, int64_t first, int64_t second);
Operand sliced(const Layer& layer, const Operand& x, const Operand& starts, const Operand& ends,
               const Ints& axes);
Operand squeezed(const Layer& layer, const Operand& x, const Ints& axes);
Operand unsqueezed(const Layer& layer, const Operand& x, const Ints& axes);
Operand filled(const Layer& layer, const Operand& shape, double value, std::optional<int64_t> rank);
Operand reduced(const Layer& layer, const char* op, const Operand& x, const Operand& axes,
                bool keep = true);

// A vector, shaped so that it broadcasts along one axis of `x`.
Operand along_axis(const Layer& layer, const Operand& vector, const Operand& x, int64_t axis);

// For an element-wise operator whose first operand may not have the result's rank.
Operand broadcast(const Layer& layer, const char* op, const Operands& inputs,
                  Attributes attributes = {});

// R writes a square window's setting once for each axis, but Python may write it just once.
Ints per_axis(const Layer& layer, const char* key, size_t axes, int64_t fallback);

// Runs `translate` with channels first, whatever the layer's `layout`.
Operand with_channels_first(
    const Layer& layer,
    const std::function<Operand(const Operand& x, const Ints& order)>& translate);

}  // namespace ferry::formats::mxnet
