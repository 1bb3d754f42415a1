// What a tensor's numbers say of whether it was learnt.
#pragma once

#include "core/tensor.h"

namespace ferry::training {

// Whether all its elements are equal, as those of a fresh norm's weights are.
bool is_uniform(const Tensor& tensor);

// Whether it is a mask, or a table of sines and cosines for positions.
bool is_designed(const Tensor& tensor);

// The one row of a table that is all zeros, as PyTorch keeps an embedding's row for padding; or -1.
int64_t padding_row(const Tensor& table);

}  // namespace ferry::training
