// On the GPU every value is a strided view of a buffer. So transposing, slicing and broadcasting
// cost nothing, channels-last is just an order of axes, and elements move only when a kernel needs
// another order.
#pragma once

#include <optional>

#include "core/order.h"
#include "core/tensor.h"
#include "cuda/plugin/api.h"

namespace ferry::cuda {

using BufferId = int;
constexpr BufferId kNoBuffer = -1;

struct View {
  BufferId buffer = kNoBuffer;
  bool is_integer = false;
  Shape shape;
  Ints strides;  // these count elements
  int64_t offset = 0;
  Tensor number;  // what a view without a buffer holds everywhere, if not 0

  static View of_number(const Tensor& number);

  int64_t count() const { return element_count(shape); }
  int64_t element_bytes() const { return is_integer ? 8 : 4; }

  Order order() const { return order_of(shape, strides); }
  bool lies_in(const Order& order) const { return is_dense_in(shape, strides, order); }
  bool is_dense(const Order& order) const { return buffer != kNoBuffer && lies_in(order); }
  View broadcast(const Shape& target) const;

  // Nothing if the elements would have to move.
  std::optional<View> reshaped(const Shape& target) const;
};

// All but the addresses, with axes merged where that is possible. Inputs broadcast to the output.
FerryMap describe_map(FerryFunction function, const std::vector<View>& inputs, const View& output);

}  // namespace ferry::cuda
