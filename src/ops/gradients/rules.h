// The rules that operators' declarations give as their `gradient` or `differentiable_form`. Where a
// function has a kink or a tie, its gradient is PyTorch's.
#pragma once

#include <array>

#include "ops/gradient.h"

namespace ferry::ops::gradients {

using Values = Expansion::Values;

// functions.cpp
Values of_function(const Call& call, Gradient& g, std::array<double, 2> settings);
Values of_gelu(const Call& call, Gradient& g);
Values of_clip(const Call& call, Gradient& g);
Values of_flat(const Call& call, Gradient& g);  // which does not change with its inputs, or jumps

// arithmetic.cpp
Values of_sum(const Call& call, Gradient& g);
Values of_mean(const Call& call, Gradient& g);
Values of_difference(const Call& call, Gradient& g);
Values of_product(const Call& call, Gradient& g);
Values of_quotient(const Call& call, Gradient& g);
Values of_remainder(const Call& call, Gradient& g);
Values of_extreme(const Call& call, Gradient& g);
Values of_power(const Call& call, Gradient& g);
Values of_prelu(const Call& call, Gradient& g);
Values of_where(const Call& call, Gradient& g);

// reductions.cpp
Values of_reduction(const Call& call, Gradient& g);
Values of_running_sum(const Call& call, Gradient& g);

// normalization.cpp
Values of_softmax(const Call& call, Gradient& g);
Values of_standardization(const Call& call, Gradient& g);
Values lp_norm_in_steps(const Call& call, Expansion& e);
Values row_norm_in_steps(const Call& call, Expansion& e);
Values local_response_in_steps(const Call& call, Expansion& e);
Values mean_variance_in_steps(const Call& call, Expansion& e);

// movement.cpp
Values of_view(const Call& call, Gradient& g);  // or a cast
Values of_transpose(const Call& call, Gradient& g);
Values of_expand(const Call& call, Gradient& g);
Values of_tile(const Call& call, Gradient& g);
Values of_blocks(const Call& call, Gradient& g);
Values of_concat(const Call& call, Gradient& g);
Values of_split(const Call& call, Gradient& g);
Values of_own_transpose(const Call& call, Gradient& g);  // a linear map that is symmetric

// resampling.cpp
Values of_slice(const Call& call, Gradient& g);
Values of_pad(const Call& call, Gradient& g);
Values of_resize(const Call& call, Gradient& g);

// indexing.cpp
Values of_gather(const Call& call, Gradient& g);
Values of_gather_elements(const Call& call, Gradient& g);
Values of_gather_slices(const Call& call, Gradient& g);
Values of_scatter(const Call& call, Gradient& g);
Values of_top_k(const Call& call, Gradient& g);
Values features_in_steps(const Call& call, Expansion& e);

// recurrent.cpp
Values recurrent_in_steps(const Call& call, Expansion& e);

// The operators that exist only while a model trains.
void declare_dropout(std::vector<Operator>& table);
void declare_recurrence(std::vector<Operator>& table);

}  // namespace ferry::ops::gradients
