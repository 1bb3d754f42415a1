#pragma once

#include "ops/operator.h"

namespace ferry::ops {

// Which of the first input's axes a Reduce or Global...Pool operator collapses.
std::vector<bool> reduced_axes(const Call& call);

}  // namespace ferry::ops
