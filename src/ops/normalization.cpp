#include "ops/normalization.h"

#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "ops/composite/variants.h"
#include "ops/families.h"
#include "ops/gradients/rules.h"
#include "ops/training/layers.h"

namespace ferry::ops {
namespace {

Types infer_softmax(const Call& call) {
  call.require_float(0);
  softmax_strands(call);
  return {call.inputs[0].type()};
}

void run_softmax(const Call& call, const Outputs& out) {
  const Strands strands = softmax_strands(call);
  const bool logarithm = call.node.op == "LogSoftmax";
  const int64_t span = strands.length * strands.inner;
  for (int64_t strand = 0; strand < strands.count(); ++strand) {
    const int64_t start = strands.start(strand);
    const double* x = call.inputs[0].data<double>() + start;
    double* y = out[0].data<double>() + start;
    double largest = -HUGE_VAL;
    for (int64_t i = 0; i < span; i += strands.inner) largest = std::max(largest, x[i]);
    double sum = 0;
    for (int64_t i = 0; i < span; i += strands.inner) sum += y[i] = std::exp(x[i] - largest);
    for (int64_t i = 0; i < span; i += strands.inner)
      y[i] = logarithm ? x[i] - largest - std::log(sum) : y[i] / sum;
    progress::beat();
  }
}

Types infer_batch_norm(const Call& call) {
  call.require_rank(0, 2);
  call.require_float(0);
  for (size_t i = 1; i < 5; ++i) {
    call.require_float(i);
    if (call.inputs[i].count() == call.shape(0)[1]) continue;
    misfit({"It needs ", call.inputs[i].count(), " on the channel axis, but got ", call.shape(0)[1],
            "."});
  }
  return {call.inputs[0].type()};
}

// Written from the definition, and not through batch_norm_affine(), which it checks.
void run_batch_norm(const Call& call, const Outputs& out) {
  const Shape& shape = call.shape(0);
  const int64_t plane_size = size_between(shape, 2, shape.size());
  const double epsilon = call.node.real("epsilon", 1e-5F);
  const auto* x = call.inputs[0].data<double>();
  auto* y = out[0].data<double>();
  for (int64_t plane = 0; plane < shape[0] * shape[1]; ++plane) {
    const auto parameter = [&](size_t input) {
      return call.inputs[input].data<double>()[plane % shape[1]];
    };
    const double deviation = std::sqrt(parameter(4) + epsilon);
    for (int64_t i = 0; i < plane_size; ++i)
      *y++ = (*x++ - parameter(3)) / deviation * parameter(1) + parameter(2);
  }
}

std::string batch_norm_limitation(const Node& node) {
  // Before opset 14, further outputs were what asked for training.
  const bool trains = node.integer("training_mode", 0) != 0;
  return !trains && node.outputs.size() > 1 ? "statistics as outputs, and no training_mode" : "";
}

}  // namespace

Strands strands_along(const Shape& shape, int64_t axis) {
  const size_t middle = resolve_axis(axis, static_cast<int64_t>(shape.size()));
  return {size_between(shape, 0, middle), shape[middle],
          size_between(shape, middle + 1, shape.size())};
}

std::vector<bool> softmax_axes(const Call& call) {
  // Before opset 13, everything from the axis onwards is normalised together.
  const bool joint = call.node.opset < 13;
  const size_t axis =
      resolve_axis(call.node.integer("axis", joint ? 1 : -1), call.inputs[0].rank());
  std::vector<bool> axes(call.shape(0).size());
  for (size_t i = axis; i < (joint ? axes.size() : axis + 1); ++i) axes[i] = true;
  return axes;
}

Strands softmax_strands(const Call& call) {
  Strands strands{1, 1, 1};
  int64_t* others = &strands.outer;
  const std::vector<bool> axes = softmax_axes(call);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i]) others = &strands.inner;
    (axes[i] ? strands.length : *others) *= call.shape(0)[i];
  }
  return strands;
}

Carriage carry_softmax(const Call& call, size_t /*rank*/) {
  return keeping_axes(axes_but(softmax_axes(call), kCombined));
}

ChannelAffine ChannelAffine::then(const ChannelAffine& next) const {
  ChannelAffine both = next;
  for (size_t i = 0; i < scale.size(); ++i) {
    both.shift[i] += shift[i] * next.scale[i];
    both.scale[i] *= scale[i];
  }
  return both;
}

ChannelAffine batch_norm_affine(const Call& call) {
  ChannelAffine affine{call.constant(1).to_reals(), call.constant(2).to_reals()};
  const std::vector<double> mean = call.constant(3).to_reals();
  const std::vector<double> variance = call.constant(4).to_reals();
  const double epsilon = call.node.real("epsilon", 1e-5F);
  for (size_t i = 0; i < mean.size(); ++i) {
    affine.scale[i] /= std::sqrt(variance[i] + epsilon);
    affine.shift[i] -= mean[i] * affine.scale[i];
  }
  return affine;
}

void declare_normalization(Table& table) {
  table.push_back(
      {"BatchNormalization",
       6,
       {5, 5, 3},
       "epsilon momentum training_mode spatial is_test",
       Kind::computes,
       infer_batch_norm,
       run_batch_norm,
       [](const Call&, size_t rank) { return keeping_axes(axes_but(rank, 1, kUnknown)); },
       batch_norm_limitation});
  table.back().expand = composite::expand_rare_batch_norm;
  table.back().keeps_shape = true;
  table.back().as_affine = [](const Call& call, size_t side, size_t axis) {
    const bool is_affine = side == 0 && axis == 1 && call.constant_from(1);
    return is_affine ? std::optional(batch_norm_affine(call)) : std::nullopt;
  };
  table.back().gradient = training::frozen_batch_norm_gradient;
  table.back().while_training = "ferry.TrainingBatchNorm";
  training::declare_after_batch_norm(table);
  for (const bool in_logs : {true, false}) {
    table.push_back({in_logs ? "LogSoftmax" : "Softmax",
                     1,
                     {1, 1},
                     "axis",
                     Kind::computes,
                     infer_softmax,
                     run_softmax,
                     carry_softmax});
    table.back().gradient = gradients::of_softmax;
    table.back().gives_logarithms = in_logs;
  }
}

}  // namespace ferry::ops
