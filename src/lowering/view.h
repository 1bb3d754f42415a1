// Every value is a strided view of a buffer. So transposing, slicing and broadcasting cost nothing,
// and elements move only when a kernel needs them in another order.
#pragma once

#include "core/order.h"
#include "ops/movement.h"

namespace ferry::lowering {

using BufferId = int;
constexpr BufferId kNoBuffer = -1;

// The two orders in which kernels take an image.
enum class Layout {
  plain,          // row-major, as declared: batch, channel, then space
  channels_last,  // batch, space, then channel
};

Order order_in(Layout layout, const Shape& shape);

// Whether both layouts put the elements of this shape in the same order.
bool layouts_agree(const Shape& shape);

// The shape with its axes in the order in which the layout stores them.
Shape stored_shape(Shape shape, Layout layout);

struct View : ops::StridedView {
  DType type = DType::f32;
  BufferId buffer = kNoBuffer;
  Tensor number;  // what a view without a buffer holds everywhere, if not 0

  int64_t count() const { return element_count(shape); }
  Order order() const { return order_of(shape, strides); }

  // The layout that it is nearer to.
  Layout layout() const;

  // Whether it lies in a buffer, in this order and with no gaps.
  bool is_dense(const Order& order) const {
    return buffer != kNoBuffer && is_dense_in(shape, strides, order);
  }

  // Other elements of the same buffer. The offset of `part` counts from this view's.
  View select(ops::StridedView part) const;

  View broadcast(const Shape& target) const;

  // Nothing if the elements would have to move.
  std::optional<View> reshaped(const Shape& target) const;
};

}  // namespace ferry::lowering
