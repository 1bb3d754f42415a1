// Where the operators that move elements take them from, for back ends with kernels of their own.
#pragma once

#include "ops/operator.h"

namespace ferry::ops {

// The output of Transpose, Slice or Expand, as a view of the first input. All count elements.
struct StridedView {
  Shape shape;
  Ints strides;
  int64_t offset = 0;
};

StridedView transposed_view(const Call& call);
StridedView sliced_view(const Call& call);
StridedView expanded_view(const Call& call);

// What Pad adds before and after each axis; negative amounts crop.
struct Padding {
  Ints before;
  Ints after;
};

Padding padding_of(const Call& call);

}  // namespace ferry::ops
