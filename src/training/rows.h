// Some examples, as row-major tensors that have them on the first axis.
#pragma once

#include "core/tensor.h"

namespace ferry::training {

// A tensor for each input, in its stored type, and then any target.
using Rows = std::vector<Tensor>;

inline int64_t count_of(const Rows& rows) { return rows[0].shape()[0]; }

// With their elements unset. The `examples` lack the first axis.
Rows make_rows(const std::vector<TensorType>& examples, int64_t count);
std::vector<TensorType> examples_of(const Rows& rows);
int64_t bytes_of_row(const std::vector<TensorType>& examples);

// These share the elements.
Tensor some_rows(const Tensor& tensor, int64_t first, int64_t count);
Rows some_rows(const Rows& rows, int64_t first, int64_t count);

// The rows again and again, up to `height`. Real ones are sure to be valid input, as zeros are not.
Tensor padded_to(const Tensor& tensor, int64_t height);

void copy_row(const Tensor& source, int64_t from, const Tensor& target, int64_t to);

}  // namespace ferry::training
