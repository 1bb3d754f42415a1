#pragma once

#include "ops/operator.h"

namespace ferry::ops {

// How many products an Einsum adds up for each element of its result.
int64_t einsum_terms(const Call& call);

}  // namespace ferry::ops
