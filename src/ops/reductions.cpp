// Operators that collapse axes. Global pooling is a reduction over the spatial ones.
#include "ops/reductions.h"

#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "ops/broadcast.h"
#include "ops/families.h"

namespace ferry::ops {
namespace {

struct Reduction {
  const char* name;
  double start;
  double (*add)(double total, double x);
  bool averages = false;
};

double add_to_sum(double total, double x) { return total + x; }
double add_to_max(double total, double x) { return x > total || std::isnan(x) ? x : total; }

const Reduction kReductions[] = {
    {"GlobalAveragePool", 0, add_to_sum, true},
    {"GlobalMaxPool", -HUGE_VAL, add_to_max},
    {"ReduceMax", -HUGE_VAL, add_to_max},
    {"ReduceMean", 0, add_to_sum, true},
    {"ReduceSum", 0, add_to_sum},
};

bool is_global_pool(std::string_view op) { return starts_with(op, "Global"); }

Shape reduced_shape(const Call& call, bool keep_axes) {
  const std::vector<bool> reduced = reduced_axes(call);
  Shape shape;
  for (size_t i = 0; i < reduced.size(); ++i) {
    if (!reduced[i] || keep_axes) shape.push_back(reduced[i] ? 1 : call.shape(0)[i]);
  }
  return shape;
}

Types infer_reduction(const Call& call) {
  call.require_float(0);
  return {{call.inputs[0].dtype(), reduced_shape(call, call.node.integer("keepdims", 1) != 0)}};
}

void run_reduction(const Reduction& reduction, const Call& call, const Tensor& out) {
  auto* y = out.data<double>();
  std::fill_n(y, out.count(), reduction.start);
  const BroadcastRows rows({reduced_shape(call, true)}, call.shape(0));
  const auto* x = call.inputs[0].data<double>();
  for (int64_t row = 0; row < rows.rows() && rows.length() > 0; ++row) {
    double* total = y + rows.start(0, row);
    for (int64_t i = 0; i < rows.length(); ++i)
      total[i * rows.step(0)] = reduction.add(total[i * rows.step(0)], *x++);
    progress::beat();
  }
  if (!reduction.averages) return;
  const double terms =
      static_cast<double>(call.inputs[0].count()) / static_cast<double>(out.count());
  for (int64_t i = 0; i < out.count(); ++i) y[i] /= terms;
}

}  // namespace

std::vector<bool> reduced_axes(const Call& call) {
  std::vector<bool> reduced(call.shape(0).size(), true);
  if (is_global_pool(call.node.op)) {
    call.require_rank(0, 2);
    reduced[0] = reduced[1] = false;
    return reduced;
  }
  const Ints axes = call.list("axes", 1).value_or(Ints{});
  if (axes.empty() && call.node.integer("noop_with_empty_axes", 0) == 0) return reduced;
  return axis_mask(axes, call.inputs[0].rank());
}

void declare_reductions(Table& table) {
  for (const Reduction& reduction : kReductions) {
    const bool global = is_global_pool(reduction.name);
    table.push_back({reduction.name,
                     1,
                     {1, global ? size_t{1} : 2},
                     global ? "" : "axes keepdims noop_with_empty_axes",
                     Kind::computes,
                     infer_reduction,
                     [&reduction](const Call& call, const Outputs& out) {
                       run_reduction(reduction, call, out[0]);
                     }});
  }
}

}  // namespace ferry::ops
