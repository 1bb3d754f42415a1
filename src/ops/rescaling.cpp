// Operators that divide elements by a measure of their neighbours.
#include <algorithm>
#include <cmath>

#include "ops/combine.h"
#include "ops/families.h"
#include "ops/gradients/rules.h"
#include "ops/normalization.h"

namespace ferry::ops {
namespace {

Types infer_lp_norm(const Call& call) {
  call.require_float(0);
  strands_along(call.shape(0), call.node.integer("axis", -1));
  return {call.inputs[0].type()};
}

void run_lp_norm(const Call& call, const Outputs& out) {
  const Strands strands = strands_along(call.shape(0), call.node.integer("axis", -1));
  const auto p = static_cast<double>(call.node.integer("p", 2));
  for (int64_t strand = 0; strand < strands.count(); ++strand) {
    const double* x = call.inputs[0].data<double>() + strands.start(strand);
    double total = 0;
    for (int64_t i = 0; i < strands.length; ++i)
      total += std::pow(std::fabs(x[i * strands.inner]), p);
    const double norm = std::pow(total, 1 / p);
    for (int64_t i = 0; i < strands.length; ++i)
      out[0].data<double>()[strands.start(strand) + i * strands.inner] =
          norm == 0 ? 0 : x[i * strands.inner] / norm;
  }
}

Types infer_local_response(const Call& call) {
  call.require_float(0);
  call.require_rank(0, 2);
  if (call.node.integer("size") < 1) fail(ErrorKind::format, {"Its size setting is out of range."});
  return {call.inputs[0].type()};
}

void run_local_response(const Call& call, const Outputs& out) {
  const Strands strands = strands_along(call.shape(0), 1);
  const int64_t size = call.node.integer("size");
  const double alpha = call.node.real("alpha", 1e-4F) / static_cast<double>(size);
  const double beta = call.node.real("beta", 0.75);
  const double bias = call.node.real("bias", 1);
  for (int64_t strand = 0; strand < strands.count(); ++strand) {
    const double* x = call.inputs[0].data<double>() + strands.start(strand);
    for (int64_t i = 0; i < strands.length; ++i) {
      double squares = 0;
      for (int64_t j = std::max<int64_t>(i - (size - 1) / 2, 0);
           j <= std::min(i + size / 2, strands.length - 1); ++j)
        squares += x[j * strands.inner] * x[j * strands.inner];
      out[0].data<double>()[strands.start(strand) + i * strands.inner] =
          x[i * strands.inner] / std::pow(bias + alpha * squares, beta);
    }
    progress::beat();
  }
}

Carriage carry_local_response(const Call& call, size_t rank) {
  return call.node.integer("size") > 1 ? combining(rank, 1) : elementwise(call, rank);
}

std::vector<bool> statistics_axes(const Call& call) {
  const Ints axes = call.node.integers("axes", {0, 2, 3});
  return axis_mask(axes.empty() ? first_axes(call.shape(0).size()) : axes, call.inputs[0].rank());
}

Shape statistics_shape(const Call& call) {
  const std::vector<bool> joint = statistics_axes(call);
  Shape shape = call.shape(0);
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = joint[i] ? 1 : shape[i];
  return shape;
}

Types infer_mean_variance(const Call& call) {
  call.require_float(0);
  statistics_shape(call);
  return {call.inputs[0].type()};
}

void run_mean_variance(const Call& call, const Outputs& out) {
  const Tensor statistic(DType::f64, statistics_shape(call));
  const BroadcastRows rows({statistic.shape()}, out[0].shape());
  const double share = static_cast<double>(statistic.count()) / static_cast<double>(out[0].count());
  const auto average = [&](const Tensor& values, bool squared) {
    std::fill_n(statistic.data<double>(), statistic.count(), 0);
    const double* x = values.data<double>();
    for (int64_t row = 0; row < rows.rows(); ++row) {
      double* total = statistic.data<double>() + rows.start(0, row);
      for (int64_t i = 0; i < rows.length(); ++i, ++x)
        total[i * rows.step(0)] += share * (squared ? *x * *x : *x);
    }
  };
  average(call.inputs[0], false);
  combine<double, double>(call.inputs[0], statistic, out[0],
                          [](double x, double mean) { return x - mean; });
  average(out[0], true);
  const double epsilon = call.node.real("epsilon", 1e-9);
  for (double* x = statistic.data<double>(); x < statistic.data<double>() + statistic.count(); ++x)
    *x = std::sqrt(*x) + epsilon;
  combine<double, double>(out[0], statistic, out[0],
                          [](double x, double deviation) { return x / deviation; });
}

}  // namespace

void declare_rescaling(Table& table) {
  table.push_back({"LpNormalization",
                   1,
                   {1, 1},
                   "axis p",
                   Kind::computes,
                   infer_lp_norm,
                   run_lp_norm,
                   [](const Call& call, size_t rank) {
                     return combining(rank, call.node.integer("axis", -1));
                   }});
  table.back().differentiable_form = gradients::lp_norm_in_steps;
  table.push_back({"LRN",
                   1,
                   {1, 1},
                   "alpha beta bias size",
                   Kind::computes,
                   infer_local_response,
                   run_local_response,
                   carry_local_response});
  table.back().differentiable_form = gradients::local_response_in_steps;
  table.push_back({"MeanVarianceNormalization",
                   9,
                   {1, 1},
                   "axes epsilon",
                   Kind::computes,
                   infer_mean_variance,
                   run_mean_variance,
                   [](const Call& call, size_t) {
                     return keeping_axes(axes_but(statistics_axes(call), kCombined));
                   }});
  table.back().differentiable_form = gradients::mean_variance_in_steps;
}

}  // namespace ferry::ops
