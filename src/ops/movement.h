// Where the operators that move elements take them from, for back ends with kernels of their own.
#pragma once

#include "ops/operator.h"

namespace ferry::ops {

// The output of Transpose, Slice, Expand or Split, as a view of the first input, which lies with
// the given `strides`. All count elements.
struct StridedView {
  Shape shape;
  Ints strides;
  int64_t offset = 0;
};

// These convert the elements to the target's type.
void copy_run(const Tensor& source, int64_t from, const Tensor& target, int64_t to, int64_t count);
void copy_view(const Tensor& input, const StridedView& view, const Tensor& out);

// Whether the call is one of those four, or a Gather of one constant index, as when queries, keys
// and values are taken from one product. strided_views() then gives a view for each output.
bool is_strided(const Call& call);
std::vector<StridedView> strided_views(const Call& call, const Ints& strides);

// For ScatterND or ScatterElements, whose indices must have their data: the element at which each
// of the equally long runs of updates goes.
Ints scattered_places(const Call& call);

// Counts a negative index from the end. One outside the table is an input error.
int64_t resolve_index(int64_t index, int64_t size);

}  // namespace ferry::ops
