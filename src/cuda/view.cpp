#include "cuda/view.h"

#include <algorithm>
#include <numeric>

#include "ops/broadcast.h"

namespace ferry::cuda {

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

View View::of_number(const Tensor& number) {
  return {kNoBuffer, !is_float(number.dtype()), number.shape(), Ints(number.shape().size(), 0), 0,
          number};
}

Order View::order() const {
  Order axes = row_major(shape.size());
  // An axis of size 1 has the stride of the next one out, and belongs inside it.
  const auto key = [&](size_t axis) {
    return std::pair{std::abs(strides[axis]), shape[axis] != 1};
  };
  std::stable_sort(axes.begin(), axes.end(), [&](size_t a, size_t b) { return key(a) > key(b); });
  return axes;
}

bool View::lies_in(const Order& order) const {
  const Ints dense = dense_strides(shape, order);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

View View::broadcast(const Shape& target) const {
  return {buffer, is_integer, target, ops::broadcast_strides(shape, strides, target),
          offset, number};
}

std::optional<View> View::reshaped(const Shape& target) const {
  View result{buffer, is_integer, target, dense_strides(target, row_major(target.size())),
              offset, number};
  if (count() == 0) return result;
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
    result.strides[axis] = stride;
    stride *= target[axis];
    left /= target[axis];
  }
  return result;
}

FerryMap describe_map(FerryFunction function, const std::vector<View>& inputs, const View& output) {
  FerryMap map{};
  map.function = function;
  std::vector<std::pair<View, FerryOperand*>> operands{{output, &map.output}};
  for (size_t i = 0; i < std::size(map.inputs); ++i) {
    map.inputs[i].is_integer = 1;  // an unused input is the integer 0, which suits both types
    if (i < inputs.size()) operands.emplace_back(inputs[i].broadcast(output.shape), &map.inputs[i]);
  }
  for (const size_t axis : output.order()) {
    const int64_t size = output.shape[axis];
    if (size == 1) continue;
    const bool merges =
        map.rank > 0 && std::all_of(operands.begin(), operands.end(), [&](const auto& operand) {
          return operand.second->strides[map.rank - 1] == operand.first.strides[axis] * size;
        });
    if (!merges) map.sizes[map.rank++] = 1;
    map.sizes[map.rank - 1] *= size;
    for (const auto& [view, operand] : operands)
      operand->strides[map.rank - 1] = view.strides[axis];
  }
  if (map.rank == 0) map.sizes[map.rank++] = 1;
  for (const auto& [view, operand] : operands) {
    operand->is_integer = view.is_integer ? 1 : 0;
    if (!view.number.has_data()) continue;
    operand->real = static_cast<float>(view.number.to_reals()[0]);
    operand->whole = view.number.to_ints()[0];
  }
  return map;
}

}  // namespace ferry::cuda
