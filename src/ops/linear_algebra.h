#pragma once

#include <cstdint>

namespace ferry::ops {

// c = a * transpose(b), for row-major a (m x k), b (n x k) and c (m x n, rows `c_stride` apart).
void multiply_transposed(const double* a, const double* b, double* c, int64_t m, int64_t n,
                         int64_t k, int64_t c_stride);

}  // namespace ferry::ops
