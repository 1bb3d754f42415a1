#include "core/order.h"

#include <algorithm>
#include <numeric>

namespace ferry {

Order row_major(size_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order channels_last(size_t rank) {
  Order order = row_major(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Ints dense_strides(const Shape& shape, const Order& order) {
  Ints strides(shape.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= std::max<int64_t>(shape[*axis], 1);
  }
  return strides;
}

Order order_of(const Shape& shape, const Ints& strides) {
  Order axes = row_major(shape.size());
  // An axis of size 1 has the stride of the next one out, and belongs inside it.
  const auto key = [&](size_t axis) {
    return std::pair{std::abs(strides[axis]), shape[axis] != 1};
  };
  std::stable_sort(axes.begin(), axes.end(), [&](size_t a, size_t b) { return key(a) > key(b); });
  return axes;
}

bool is_dense_in(const Shape& shape, const Ints& strides, const Order& order) {
  const Ints dense = dense_strides(shape, order);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

std::optional<Ints> reshaped_strides(const Shape& shape, const Ints& strides, const Shape& target) {
  Ints result = dense_strides(target, row_major(target.size()));
  if (element_count(shape) == 0) return result;
  // From the innermost outwards, each new axis is cut from a run of evenly spaced elements.
  size_t next = shape.size();
  int64_t left = 1;
  int64_t stride = 1;
  for (size_t axis = target.size(); axis-- > 0;) {
    while (left % target[axis] != 0) {
      if (shape[--next] == 1) continue;
      if (left == 1) stride = strides[next];
      if (strides[next] != stride * left) return std::nullopt;
      left *= shape[next];
    }
    result[axis] = stride;
    stride *= target[axis];
    left /= target[axis];
  }
  return result;
}

}  // namespace ferry
