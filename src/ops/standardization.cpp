#include "ops/standardization.h"

#include <cmath>

#include "ops/combine.h"
#include "ops/families.h"
#include "ops/gradients/rules.h"

namespace ferry::ops {
namespace {

bool is_by_channel(const Node& node) {
  return node.op == "InstanceNormalization" || node.op == "GroupNormalization";
}

size_t first_joint_axis(const Call& call) {
  return resolve_axis(call.node.integer("axis", -1), call.inputs[0].rank());
}

Types infer_standardization(const Call& call) {
  standardization_of(call);
  if (is_by_channel(call.node)) return {call.inputs[0].type()};
  Shape statistics = call.shape(0);
  std::fill(statistics.begin() + static_cast<int64_t>(first_joint_axis(call)), statistics.end(), 1);
  return {call.inputs[0].type(), {DType::f32, statistics}, {DType::f32, statistics}};
}

void run_standardization(const Call& call, const Outputs& out) {
  const Standardization how = standardization_of(call);
  const auto length = static_cast<double>(how.length);
  const int64_t runs = out.size() > 1 ? out[1].count() : out[0].count() / how.length;
  for (int64_t run = 0; run < runs; ++run) {
    const double* x = call.inputs[0].data<double>() + run * how.length;
    double mean = 0;
    for (int64_t i = 0; i < how.length && how.centers; ++i) mean += x[i];
    mean /= length;
    double squares = 0;
    for (int64_t i = 0; i < how.length; ++i) squares += (x[i] - mean) * (x[i] - mean);
    const double inverse = 1 / std::sqrt(squares / length + how.epsilon);
    for (int64_t i = 0; i < how.length; ++i)
      out[0].data<double>()[run * how.length + i] = (x[i] - mean) * inverse;
    if (out.size() > 1) out[1].data<double>()[run] = mean;
    if (out.size() > 2) out[2].data<double>()[run] = inverse;
    progress::beat();
  }
  const Tensor y = out[0].reshaped(how.shape);
  combine<double, double>(y, call.inputs[1].reshaped(how.scale_shape), y,
                          [](double a, double b) { return a * b; });
  if (!call.has(2)) return;
  combine<double, double>(y, call.inputs[2].reshaped(how.bias_shape), y,
                          [](double a, double b) { return a + b; });
}

Carriage carry_standardization(const Call& call, size_t rank) {
  if (is_by_channel(call.node)) {
    Ints labels(rank, kCombined);
    labels[0] = 0;
    labels[1] = kUnknown;
    return keeping_axes(labels);
  }
  Carriage carriage = elementwise(call, rank);
  Ints& labels = carriage.inputs[0];
  std::fill(labels.begin() + static_cast<int64_t>(first_joint_axis(call)), labels.end(), kCombined);
  return carriage;
}

}  // namespace

bool standardizes(const Node& node) {
  return is_by_channel(node) || node.op == "LayerNormalization" || node.op == "RMSNormalization";
}

bool is_plain_standardization(const Call& call) {
  return standardizes(call.node) && call.node.outputs.size() == 1;
}

Standardization standardization_of(const Call& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.has(i)) call.require_float(i);
  }
  const Shape& shape = call.shape(0);
  Standardization how;
  how.centers = call.node.op != "RMSNormalization";
  how.epsilon = call.node.real("epsilon", 1e-5F);
  if (!is_by_channel(call.node)) {
    how.length = size_between(shape, first_joint_axis(call), shape.size());
    how.shape = shape;
    require_broadcast(how.scale_shape = call.shape(1), shape);
    if (call.has(2)) require_broadcast(how.bias_shape = call.shape(2), shape);
    return how;
  }
  call.require_rank(0, 2);
  const int64_t groups =
      call.node.op == "GroupNormalization" ? call.node.integer("num_groups") : shape[1];
  if (groups < 1 || shape[1] % groups != 0)
    misfit({shape[1], " channels do not form ", groups, " groups."});
  how.length = size_between(shape, 1, shape.size()) / groups;
  // Opset 18 had one scale for each group, and later ones have one for each channel.
  const int64_t scales = call.inputs[1].count();
  if ((scales != shape[1] && (scales != groups || call.node.opset >= 21)) ||
      call.inputs[2].count() != scales)
    misfit({"It needs ", scales, " on the channel axis, but got ", shape[1], "."});
  how.shape = {shape[0], scales, scales == 0 ? 0 : how.length * groups / scales};
  how.scale_shape = how.bias_shape = {scales, 1};
  return how;
}

void declare_standardization(Table& table) {
  const auto declare = [&](const char* name, int64_t first_opset, Arity arity,
                           const char* attributes) {
    table.push_back({name, first_opset, arity, attributes, Kind::computes, infer_standardization,
                     run_standardization, carry_standardization});
    table.back().gradient = gradients::of_standardization;
  };
  declare("GroupNormalization", 18, {3, 3}, "epsilon num_groups stash_type");
  declare("InstanceNormalization", 6, {3, 3}, "epsilon");
  declare("LayerNormalization", 1, {2, 3, 3}, "axis epsilon stash_type");
  declare("RMSNormalization", 23, {2, 2}, "axis epsilon stash_type");
}

}  // namespace ferry::ops
