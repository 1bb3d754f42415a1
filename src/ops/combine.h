// The loop of every reference kernel that broadcasts two operands.
#pragma once

#include "core/progress.h"
#include "ops/broadcast.h"

namespace ferry::ops {

// `out` may be `a`.
template <class Result, class Operand>
void combine(const Tensor& a, const Tensor& b, const Tensor& out,
             Result (*function)(Operand, Operand)) {
  const BroadcastRows rows({a.shape(), b.shape()}, out.shape());
  auto* y = out.data<Result>();
  for (int64_t row = 0; row < rows.rows(); ++row) {
    const Operand* left = a.data<Operand>() + rows.start(0, row);
    const Operand* right = b.data<Operand>() + rows.start(1, row);
    for (int64_t i = 0; i < rows.length(); ++i)
      *y++ = function(left[i * rows.step(0)], right[i * rows.step(1)]);
    progress::beat();
  }
}

}  // namespace ferry::ops
