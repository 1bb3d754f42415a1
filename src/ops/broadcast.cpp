#include "ops/broadcast.h"

#include <algorithm>

namespace ferry::ops {

Shape broadcast_shape(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[result.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    if (shorter[i] != size && shorter[i] != 1) {
      misfit({"Shapes ", format_shape(a), " and ", format_shape(b), " do not match."});
    }
  }
  return result;
}

Shape common_shape(const Call& call, size_t first) {
  Shape shape = call.shape(first);
  for (size_t i = first + 1; i < call.inputs.size(); ++i) {
    call.require_same_type(first, i);
    shape = broadcast_shape(shape, call.shape(i));
  }
  return shape;
}

void require_broadcast(const Shape& shape, const Shape& target) {
  if (broadcast_shape(shape, target) == target) return;
  misfit({"Shape ", format_shape(shape), " does not stretch to ", format_shape(target), "."});
}

Ints broadcast_strides(const Shape& shape, const Shape& target) {
  return broadcast_strides(shape, row_major_strides(shape), target);
}

Ints broadcast_strides(const Shape& shape, const Ints& strides, const Shape& target) {
  Ints stretched(target.size(), 0);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != 1) stretched[target.size() - shape.size() + i] = strides[i];
  }
  return stretched;
}

BroadcastRows::BroadcastRows(const std::vector<Shape>& operands, const Shape& result)
    : steps_(operands.size(), 0), outer_(result) {
  for (const Shape& shape : operands) strides_.push_back(broadcast_strides(shape, result));
  for (; !outer_.empty(); outer_.pop_back()) {
    const size_t axis = outer_.size() - 1;
    if (outer_[axis] == 1) continue;
    bool continues = true;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (length_ == 1) steps_[i] = strides_[i][axis];
      continues = continues && strides_[i][axis] == steps_[i] * length_;
    }
    if (!continues) break;
    length_ *= outer_[axis];
  }
  rows_ = element_count(outer_);
}

int64_t BroadcastRows::start(size_t operand, int64_t row) const {
  int64_t offset = 0;
  for (size_t axis = outer_.size(); axis-- > 0;) {
    offset += row % outer_[axis] * strides_[operand][axis];
    row /= outer_[axis];
  }
  return offset;
}

}  // namespace ferry::ops
