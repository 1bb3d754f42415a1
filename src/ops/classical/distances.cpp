// Distances between the rows of two tables, which exporters write for nearest neighbours.
#include "ops/classical/distances.h"

#include "core/progress.h"
#include "ops/classical/scoring.h"

namespace ferry::ops::classical {
namespace {

Types infer_distances(const Call& call) {
  call.require_float(0);
  call.require_same_type(0, 1);
  const Shape& a = call.shape(0);
  const Shape& b = call.shape(1);
  if (a.size() != 2 || b.size() != 2 || a[1] != b[1])
    misfit({"It needs two tables of one width, but got shapes ", format_shape(a), " and ",
            format_shape(b), "."});
  return {{call.inputs[0].dtype(), {a[0], b[0]}}};
}

void run_distances(const Call& call, const Outputs& out) {
  const bool takes_root = call.node.string("metric", "sqeuclidean") == "euclidean";
  const int64_t width = call.shape(0)[1];
  const int64_t others = call.shape(1)[0];
  const double* b = call.inputs[1].data<double>();
  double* y = out[0].data<double>();
  for (int64_t i = 0; i < call.shape(0)[0]; ++i) {
    const double* a = call.inputs[0].data<double>() + i * width;
    for (int64_t j = 0; j < others; ++j) {
      const double square = squared_distance(a, b + j * width, width);
      *y++ = takes_root ? std::sqrt(square) : square;
    }
    progress::beat();
  }
}

}  // namespace

// Two sums, so that one addition need not wait for the last.
double squared_distance(const double* a, const double* b, int64_t width) {
  const auto square = [&](int64_t i) { return (a[i] - b[i]) * (a[i] - b[i]); };
  double even = 0;
  double odd = 0;
  for (int64_t i = 0; i + 1 < width; i += 2) {
    even += square(i);
    odd += square(i + 1);
  }
  return even + odd + (width % 2 == 1 ? square(width - 1) : 0);
}

void declare_distances(Table& table) {
  table.push_back(
      {"com.microsoft.CDist",
       1,
       {2, 2},
       "metric",
       Kind::computes,
       infer_distances,
       run_distances,
       [](const Call&, size_t) {
         return Carriage{{{0, kCombined}, {1, kCombined}}, {{0, 1}}};
       },
       [](const Node& node) { return unknown_choice(node, "metric", "sqeuclidean euclidean"); }});
}

}  // namespace ferry::ops::classical
