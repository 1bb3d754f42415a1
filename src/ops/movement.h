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

void copy_view(const Tensor& input, const StridedView& view, const Tensor& out);

StridedView transposed_view(const Call& call, const Ints& strides);
StridedView sliced_view(const Call& call, const Ints& strides);
StridedView expanded_view(const Call& call, const Ints& strides);
std::vector<StridedView> split_views(const Call& call, const Ints& strides);

// Whether the call is one of those, or a Gather of one constant index, as when queries, keys and
// values are taken from one product. strided_views() then gives a view for each output.
bool is_strided(const Call& call);
std::vector<StridedView> strided_views(const Call& call, const Ints& strides);

// Counts a negative index from the end. One outside the table is an input error.
int64_t resolve_index(int64_t index, int64_t size);

// What Pad adds before and after each axis; negative amounts crop.
struct Padding {
  Ints before;
  Ints after;
};

Padding padding_of(const Call& call);
Tensor pad_value(const Call& call);

// The input position that Pad reads for `position`, or -1 for its constant.
int64_t pad_source(int64_t position, int64_t size, std::string_view mode);

}  // namespace ferry::ops
