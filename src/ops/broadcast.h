// NumPy's broadcasting rule, for shape rules and for kernels.
#pragma once

#include "ops/operator.h"

namespace ferry::ops {

Shape broadcast_shape(const Shape& a, const Shape& b);

// What a call's inputs from number `first` on broadcast to. They must be all floats, or none.
Shape common_shape(const Call& call, size_t first);

// Refuses a `shape` that does not stretch to exactly `target`.
void require_broadcast(const Shape& shape, const Shape& target);

// The strides that read `shape` as though it were `target`: 0 on stretched axes.
Ints broadcast_strides(const Shape& shape, const Shape& target);
Ints broadcast_strides(const Shape& shape, const Ints& strides, const Shape& target);

// A broadcast as rows that are as long as possible. Along a row, each operand either advances
// by one element or stays on one.
class BroadcastRows {
 public:
  BroadcastRows(const std::vector<Shape>& operands, const Shape& result);

  int64_t rows() const { return rows_; }
  int64_t length() const { return length_; }
  int64_t step(size_t operand) const { return steps_[operand]; }
  int64_t start(size_t operand, int64_t row) const;

 private:
  int64_t rows_ = 1;
  int64_t length_ = 1;
  Ints steps_;
  Shape outer_;
  std::vector<Ints> strides_;
};

}  // namespace ferry::ops
