// Operators that collapse axes. Global pooling is a reduction over the spatial ones.
#include "ops/reductions.h"

#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "ops/broadcast.h"
#include "ops/families.h"
#include "ops/gradients/rules.h"

namespace ferry::ops {
namespace {

// finish(total, terms), where the total folds `add` over the terms from `start`.
struct Reduction {
  const char* name;
  Summary summary;
  NearZero near_zero;
  double start;
  double (*add)(double total, double x);
  double (*finish)(double total, double terms) = nullptr;
  // Where float64 could round an integer result. Otherwise integers go through float64.
  int64_t (*add_integer)(int64_t total, int64_t x) = nullptr;
};

double add_to_sum(double total, double x) { return total + x; }
double add_square(double total, double x) { return total + x * x; }
double add_to_max(double total, double x) { return x > total || std::isnan(x) ? x : total; }
double add_to_min(double total, double x) { return x < total || std::isnan(x) ? x : total; }
double mean_of(double total, double terms) { return total / terms; }

double add_in_logs(double total, double x) {
  const double larger = add_to_max(total, x);
  return std::isfinite(larger) ? larger + std::log1p(std::exp(-std::fabs(total - x))) : larger;
}

const Reduction kReductions[] = {
    {"GlobalAveragePool", Summary::mean, NearZero::stays_tiny, 0, add_to_sum, mean_of},
    {"GlobalMaxPool", Summary::maximum, NearZero::stays_tiny, -HUGE_VAL, add_to_max},
    {"ReduceL1", Summary::other, NearZero::other, 0,
     [](double total, double x) { return total + std::fabs(x); }},
    {"ReduceL2", Summary::other, NearZero::other, 0, add_square,
     [](double total, double) { return std::sqrt(total); }},
    {"ReduceLogSum", Summary::other, NearZero::steep, 0, add_to_sum,
     [](double total, double) { return std::log(total); }},
    {"ReduceLogSumExp", Summary::other, NearZero::other, -HUGE_VAL, add_in_logs},
    {"ReduceMax", Summary::maximum, NearZero::stays_tiny, -HUGE_VAL, add_to_max, nullptr,
     [](int64_t total, int64_t x) { return std::max(total, x); }},
    {"ReduceMean", Summary::mean, NearZero::stays_tiny, 0, add_to_sum, mean_of},
    {"ReduceMin", Summary::other, NearZero::stays_tiny, HUGE_VAL, add_to_min, nullptr,
     [](int64_t total, int64_t x) { return std::min(total, x); }},
    {"ReduceProd", Summary::other, NearZero::other, 1,
     [](double total, double x) { return total * x; }, nullptr,
     [](int64_t total, int64_t x) {
       return static_cast<int64_t>(static_cast<uint64_t>(total) * static_cast<uint64_t>(x));
     }},
    {"ReduceSum", Summary::sum, NearZero::stays_tiny, 0, add_to_sum, nullptr,
     [](int64_t total, int64_t x) {
       return static_cast<int64_t>(static_cast<uint64_t>(total) + static_cast<uint64_t>(x));
     }},
    {"ReduceSumSquare", Summary::other, NearZero::other, 0, add_square},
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
  return {{call.inputs[0].dtype(), reduced_shape(call, call.node.integer("keepdims", 1) != 0)}};
}

template <class T>
void fold_terms(const Call& call, const Tensor& input, const Tensor& out, T start, T (*add)(T, T)) {
  std::fill_n(out.data<T>(), out.count(), start);
  const BroadcastRows rows({reduced_shape(call, true)}, input.shape());
  const T* x = input.data<T>();
  for (int64_t row = 0; row < rows.rows() && rows.length() > 0; ++row) {
    T* total = out.data<T>() + rows.start(0, row);
    for (int64_t i = 0; i < rows.length(); ++i)
      total[i * rows.step(0)] = add(total[i * rows.step(0)], *x++);
    progress::beat();
  }
}

void run_reduction(const Reduction& reduction, const Call& call, const Tensor& out) {
  if (!is_float(out.dtype()) && reduction.add_integer != nullptr) {
    const int64_t start = std::isfinite(reduction.start) ? static_cast<int64_t>(reduction.start)
                          : reduction.start < 0          ? INT64_MIN
                                                         : INT64_MAX;
    return fold_terms(call, call.inputs[0], out, start, reduction.add_integer);
  }
  const Tensor totals(DType::f64, out.shape());
  fold_terms(call, call.inputs[0].converted(DType::f64), totals, reduction.start, reduction.add);
  const double terms =
      static_cast<double>(call.inputs[0].count()) / static_cast<double>(out.count());
  auto* y = totals.data<double>();
  for (int64_t i = 0; i < out.count() && reduction.finish != nullptr; ++i)
    y[i] = reduction.finish(y[i], terms);
  out.assign(totals);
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
    table.push_back(
        {reduction.name,
         1,
         {1, global ? size_t{1} : 2},
         global ? "" : "axes keepdims noop_with_empty_axes",
         Kind::computes,
         infer_reduction,
         [&reduction](const Call& call, const Outputs& out) {
           run_reduction(reduction, call, out[0]);
         },
         [](const Call& call, size_t rank) { return reducing(reduced_axes(call), rank); }});
    table.back().gradient = gradients::of_reduction;
    table.back().summary = reduction.summary;
    table.back().near_zero = reduction.near_zero;
  }
}

}  // namespace ferry::ops
