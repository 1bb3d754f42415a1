#pragma once

#include <cstdint>

namespace ferry::ops::classical {

// Between two rows of `width` values.
double squared_distance(const double* a, const double* b, int64_t width);

}  // namespace ferry::ops::classical
