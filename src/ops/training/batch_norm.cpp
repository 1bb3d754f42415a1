// Batch norm as PyTorch trains it. ferry.TrainingBatchNorm stands in for the layer, and expands to:
//   ferry.ChannelMoments(x)                          each channel's mean and biased variance
//   ferry.MomentNorm(x, scale, bias, mean, variance) BatchNormalization by those moments of x
// The gradient of the second allows for how the moments move with x, so the first needs none:
//   ferry.MomentNormGradient(x, scale, dy, mean, variance)  for scale, bias and then x
#include <cmath>

#include "core/progress.h"
#include "ops/training/layers.h"

namespace ferry::ops::training {
namespace {

// Calls visit(i) for the position of each element of one channel.
template <class Visit>
void each_in_channel(const Shape& shape, int64_t channel, Visit visit) {
  const int64_t plane = size_between(shape, 2, shape.size());
  for (int64_t example = 0; example < shape[0]; ++example, progress::beat()) {
    const int64_t start = (example * shape[1] + channel) * plane;
    for (int64_t i = start; i < start + plane; ++i) visit(i);
  }
}

double values_in_channel(const Shape& shape) {
  return static_cast<double>(shape[0] * size_between(shape, 2, shape.size()));
}

Types infer_moments(const Call& call) {
  call.require_rank(0, 2);
  call.require_float(0);
  return Types(2, {call.inputs[0].dtype(), {call.shape(0)[1]}});
}

void run_moments(const Call& call, const Outputs& out) {
  const Shape& shape = call.shape(0);
  const double count = values_in_channel(shape);
  const auto* x = call.inputs[0].data<double>();
  for (int64_t channel = 0; channel < shape[1]; ++channel) {
    double mean = 0;
    double variance = 0;
    each_in_channel(shape, channel, [&](int64_t i) { mean += x[i]; });
    mean /= count;
    each_in_channel(shape, channel, [&](int64_t i) { variance += (x[i] - mean) * (x[i] - mean); });
    out[0].data<double>()[channel] = mean;
    if (out.size() > 1) out[1].data<double>()[channel] = variance / count;
  }
}

Types infer_norm_gradient(const Call& call) {
  Types types = infer_moments(call);
  for (size_t i = 1; i < 5; ++i) {
    call.require_float(i);
    if (i == 2 ? call.shape(i) != call.shape(0) : call.inputs[i].count() != call.shape(0)[1])
      misfit({"Input ", i + 1, " does not suit shape ", format_shape(call.shape(0)), "."});
  }
  types.push_back(call.inputs[0].type());
  return types;
}

void run_norm_gradient(const Call& call, const Outputs& out) {
  const Shape& shape = call.shape(0);
  const double count = values_in_channel(shape);
  const auto* x = call.inputs[0].data<double>();
  const auto* dy = call.inputs[2].data<double>();
  for (int64_t channel = 0; channel < shape[1]; ++channel) {
    const auto parameter = [&](size_t i) { return call.inputs[i].data<double>()[channel]; };
    const double deviation = std::sqrt(parameter(4) + call.node.real("epsilon", 1e-5F));
    const auto standard = [&](int64_t i) { return (x[i] - parameter(3)) / deviation; };
    double for_scale = 0;
    double for_bias = 0;
    each_in_channel(shape, channel, [&](int64_t i) {
      for_scale += dy[i] * standard(i);
      for_bias += dy[i];
    });
    out[0].data<double>()[channel] = for_scale;
    if (out.size() > 1) out[1].data<double>()[channel] = for_bias;
    if (out.size() < 3) continue;
    each_in_channel(shape, channel, [&](int64_t i) {
      out[2].data<double>()[i] =
          (dy[i] - (for_bias + for_scale * standard(i)) / count) * parameter(1) / deviation;
    });
  }
}

Attributes epsilon_of(const Call& call) {
  return {{"epsilon", Attribute::of_real(call.node.real("epsilon", 1e-5F))}};
}

Gradient::Value as_input(const Call& call, size_t i, Expansion& e, const Gradient::Value& list) {
  return call.shape(i).size() == 1 ? list : e.shaped(list, call.shape(i));
}

Gradient::Values moment_norm_gradient(const Call& call, Gradient& g) {
  const Gradient::Values all = g.step_with_outputs(
      g.needs(0) ? 3 : 2, "ferry.MomentNormGradient",
      {g.operand(0), g.operand(1), g.incoming(), g.operand(3), g.operand(4)}, epsilon_of(call));
  return {g.needs(0) ? all[2] : "", as_input(call, 1, g, all[0]), as_input(call, 2, g, all[1]),
          Gradient::kNone, Gradient::kNone};
}

Gradient::Values expand_training_batch_norm(const Call& call, Expansion& e) {
  call.require_rank(0, 2);
  if (call.node.integer("spatial", 1) == 0 && call.inputs[1].count() != call.shape(0)[1])
    fail(ErrorKind::unsupported,
         {"ferry cannot train a batch norm that has `spatial` turned off."});
  const double count = values_in_channel(call.shape(0));
  if (count < 2) {
    fail(ErrorKind::input, {"Batch norm cannot train on one value for each channel."},
         "Use batches of at least 2 examples, or leave this layer out of those that train.");
  }
  const Gradient::Values moments = e.step_with_outputs(2, "ferry.ChannelMoments", {e.operand(0)});
  const double kept = call.node.real("momentum", 0.9F);
  const auto renewed = [&](size_t i, double factor) {
    return e.plus(e.scaled(e.operand(i), kept),
                  e.scaled(as_input(call, i, e, moments[i - 3]), (1 - kept) * factor));
  };
  const Gradient::Value mean = renewed(3, 1);
  const Gradient::Value variance = renewed(4, count / (count - 1));
  return {
      e.step("ferry.MomentNorm", {e.operand(0), e.operand(1), e.operand(2), moments[0], moments[1]},
             epsilon_of(call)),
      mean, variance};
}

}  // namespace

Gradient::Values frozen_batch_norm_gradient(const Call& call, Gradient& g) {
  Shape channels(call.shape(0).size() - 1, 1);
  channels[0] = call.shape(0)[1];
  const Gradient::Value epsilon = g.real(call.node.real("epsilon", 1e-5F));
  const Gradient::Value deviation =
      g.step("Sqrt", {g.plus(g.shaped(g.operand(4), channels), epsilon)});
  return {
      g.step("Mul", {g.incoming(), g.step("Div", {g.shaped(g.operand(1), channels), deviation})})};
}

void declare_after_batch_norm(Table& table) {
  const Operator plain = table.back();
  table.push_back(expanded("ferry.TrainingBatchNorm", 1, {5, 5, 3}, plain.attributes,
                           expand_training_batch_norm));
  table.back().statistics = {3, 4};
  table.push_back(
      {"ferry.ChannelMoments", 1, {1, 1, 2}, "", Kind::computes, infer_moments, run_moments});
  table.push_back(
      {"ferry.MomentNorm", 1, {5, 5}, "epsilon", Kind::computes, plain.infer, plain.run});
  table.back().gradient = moment_norm_gradient;
  table.push_back({"ferry.MomentNormGradient",
                   1,
                   {5, 5, 3},
                   "epsilon",
                   Kind::computes,
                   infer_norm_gradient,
                   run_norm_gradient});
}

}  // namespace ferry::ops::training
