// Expansions for the rarer forms of operators that have kernels. They give no values for a call
// that the kernel takes.
#pragma once

#include "ops/operator.h"

namespace ferry::ops::composite {

// In training, or with statistics for each position.
std::vector<std::string> expand_rare_batch_norm(const Call& call, Expansion& e);

// From opset 29, the first operand may have any number of axes.
std::vector<std::string> expand_rare_gemm(const Call& call, Expansion& e);

}  // namespace ferry::ops::composite
