// The only file that sees Armadillo. It links no BLAS, so that the path which checks every other
// does not depend on whichever one the machine has.
#include "ops/linear_algebra.h"

#include <algorithm>

#define ARMA_DONT_USE_BLAS
#define ARMA_DONT_USE_LAPACK
#define ARMA_DONT_USE_OPENMP
#define ARMA_DONT_USE_WRAPPER
#include <armadillo>

#include "core/progress.h"

namespace ferry::ops {
namespace {

// Row-major rows are column-major columns, so this views them without copying.
arma::mat as_columns(const double* rows, int64_t count, int64_t length) {
  return {const_cast<double*>(rows), static_cast<arma::uword>(length),
          static_cast<arma::uword>(count), false, true};
}

}  // namespace

void multiply_transposed(const double* a, const double* b, double* c, int64_t m, int64_t n,
                         int64_t k, int64_t c_stride) {
  constexpr int64_t kBlock = 32;  // rows of each operand that stay in cache together
  for (int64_t i = 0; i < m; i += kBlock) {
    const int64_t rows = std::min(kBlock, m - i);
    const arma::mat left = as_columns(a + i * k, rows, k);
    for (int64_t j = 0; j < n; j += kBlock) {
      const int64_t columns = std::min(kBlock, n - j);
      const arma::mat right = as_columns(b + j * k, columns, k);
      const arma::mat block = right.t() * left;
      for (int64_t row = 0; row < rows; ++row) {
        std::copy_n(block.colptr(row), columns, c + (i + row) * c_stride + j);
      }
      progress::beat();
    }
  }
}

}  // namespace ferry::ops
