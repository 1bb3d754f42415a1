// Determinants, by Gaussian elimination with partial pivoting.
#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "ops/special/families.h"

namespace ferry::ops::special {
namespace {

Types infer_determinant(const Call& call) {
  call.require_float(0);
  call.require_rank(0, 2);
  const Shape& shape = call.shape(0);
  if (shape.back() != shape.end()[-2])
    misfit({"It needs square matrices, but got shape ", format_shape(shape), "."});
  return {{call.inputs[0].dtype(), Shape(shape.begin(), shape.end() - 2)}};
}

double determinant_of(std::vector<double> matrix, int64_t side) {
  const auto row = [&](int64_t i) { return matrix.data() + i * side; };
  double product = 1;
  for (int64_t k = 0; k < side; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < side; ++i) {
      if (std::fabs(row(i)[k]) > std::fabs(row(pivot)[k]) || std::isnan(row(i)[k])) pivot = i;
    }
    if (pivot != k) std::swap_ranges(row(k), row(k + 1), row(pivot));
    product *= pivot != k ? -row(k)[k] : row(k)[k];
    for (int64_t i = k + 1; i < side && row(k)[k] != 0; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (int64_t j = k + 1; j < side; ++j) row(i)[j] -= factor * row(k)[j];
    }
    progress::beat();
  }
  return product;
}

void run_determinant(const Call& call, const Outputs& out) {
  const int64_t side = call.shape(0).back();
  const auto* x = call.inputs[0].data<double>();
  for (int64_t i = 0; i < out[0].count(); ++i, x += side * side)
    out[0].data<double>()[i] = determinant_of({x, x + side * side}, side);
}

Carriage carry_determinant(const Call& call, size_t rank) {
  return reducing(axis_mask({-2, -1}, call.inputs[0].rank()), rank);
}

}  // namespace

void declare_determinant(Table& table) {
  table.push_back({"Det",
                   11,
                   {1, 1},
                   "",
                   Kind::computes,
                   infer_determinant,
                   run_determinant,
                   carry_determinant});
}

}  // namespace ferry::ops::special
