#include "lowering/view.h"

#include <algorithm>

#include "ops/broadcast.h"

namespace ferry::lowering {

Order order_in(Layout layout, const Shape& shape) {
  return layout == Layout::plain ? row_major(shape.size()) : channels_last(shape.size());
}

bool layouts_agree(const Shape& shape) {
  return shape.size() < 3 || shape[1] == 1 || size_between(shape, 2, shape.size()) == 1;
}

Shape stored_shape(Shape shape, Layout layout) {
  if (layout == Layout::channels_last && shape.size() > 2)
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

Layout View::layout() const {
  if (layouts_agree(shape)) return Layout::plain;
  size_t innermost = shape.size() - 1;
  while (shape[innermost] == 1) --innermost;
  return std::abs(strides[1]) < std::abs(strides[innermost]) ? Layout::channels_last
                                                             : Layout::plain;
}

View View::select(ops::StridedView part) const {
  part.offset += offset;
  return {std::move(part), type, buffer, number};
}

View View::broadcast(const Shape& target) const {
  return select({target, ops::broadcast_strides(shape, strides, target)});
}

std::optional<View> View::reshaped(const Shape& target) const {
  const std::optional<Ints> recut = reshaped_strides(shape, strides, target);
  if (!recut) return std::nullopt;
  return select({target, *recut});
}

}  // namespace ferry::lowering
