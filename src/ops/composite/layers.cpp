// Gated activations, causal convolution, products by experts, and two kinds of accumulation.
#include <cmath>

#include "core/limits.h"
#include "ops/composite/families.h"

namespace ferry::ops::composite {
namespace {

ExpansionRule gated_by(const char* activation) {
  return [activation](const Call& call, Expansion& e) {
    if (call.shape(0) != call.shape(1)) misfit({"Its gate and its values differ in shape."});
    const Value gate = e.step(activation, {e.operand(0)}, call.node.attributes);
    return Values{e.step("Mul", {gate, e.operand(1)})};
  };
}

Values expand_causal_convolution(const Call& call, Expansion& e) {
  const Shape& shape = e.shape_of(0, 3);
  const int64_t dilation = call.node.integer("dilation", 1);
  const int64_t taps = e.shape_of(1, 3)[2];
  if (dilation < 1 || dilation > limits::kWindow || taps < 1)
    fail(ErrorKind::format, {"Its window is out of range."});
  const int64_t history = (taps - 1) * dilation;
  if (call.has(3) && call.shape(3) != Shape{shape[0], shape[1], history})
    misfit({"Its state must have shape ", format_shape({shape[0], shape[1], history}), "."});
  const Value all = call.has(3) ? e.concat({e.operand(3), e.operand(0)}, 2)
                                : e.padded(e.operand(0), 2, history, 0);
  Value y = shape[2] == 0 ? e.operand(0)
                          : e.step("Conv", {all, e.operand(1), e.operand(2)},
                                   {{"group", Attribute::of_int(shape[1])},
                                    {"dilations", Attribute::of_ints({dilation})}});
  if (call.node.string("activation", "none") != "none") y = e.step("Swish", {y});
  return {y, e.slice(all, 2, shape[2], shape[2] + history)};
}

// Each row meets every expert, which takes far less memory than a copy of the weights for each row.
Values expand_grouped_product(const Call& call, Expansion& e) {
  const int64_t rows = e.shape_of(0, 2)[0];
  const Shape& weights = e.shape_of(1, 3);
  Value all;
  if (call.node.integer("transB", 0) != 0) {
    const Value stacked = e.shaped(e.operand(1), {weights[0] * weights[1], weights[2]});
    all = e.shaped(e.step("Gemm", {e.operand(0), stacked}, {{"transB", Attribute::of_int(1)}}),
                   {rows, weights[0], weights[1]});
  } else {
    all = e.transpose(e.step("MatMul", {e.operand(0), e.operand(1)}), {1, 0, 2});
  }
  const Value chosen = e.shaped(e.operand(2), {rows, e.shape_of(2, 2)[1], 1});
  return {e.step("GatherND", {e.plus(all, e.operand(3)), chosen},
                 {{"batch_dims", Attribute::of_int(1)}})};
}

// Each step doubles the span that an element has summed.
Values expand_running_log_sum(const Call& call, Expansion& e) {
  call.require_float(0);
  const auto axis =
      static_cast<int64_t>(resolve_axis(call.node.integer("axis", 0), call.inputs[0].rank()));
  const int64_t length = call.shape(0)[axis];
  Value sums = e.step("Unsqueeze", {e.operand(0), e.integers({-1})});
  for (int64_t span = 1; span < length; span *= 2) {
    const Value earlier =
        e.padded(e.slice(sums, axis, 0, length - span), axis, span, 0, e.real(-HUGE_VAL));
    sums = e.reduce("ReduceLogSumExp", e.concat({sums, earlier}, -1));
  }
  return {e.shaped(sums, call.shape(0))};
}

Values expand_global_norm(const Call& call, Expansion& e) {
  call.require_rank(0, 3);
  const auto p = static_cast<double>(call.node.integer("p", 2));
  const Ints axes = first_axes(call.shape(0).size());
  const Value powers = e.step("Pow", {e.step("Abs", {e.operand(0)}), e.real(p)});
  return {e.step("Pow",
                 {e.reduce("ReduceSum", powers, {axes.begin() + 2, axes.end()}), e.real(1 / p)})};
}

}  // namespace

void declare_layers(Table& table) {
  table.push_back(expanded("CausalConvWithState", 27, {2, 4, 2}, "activation dilation",
                           expand_causal_convolution));
  table.back().limitation = [](const Node& node) {
    return unknown_choice(node, "activation", "none silu swish");
  };
  table.push_back(expanded("GeGLU", 29, {2, 2}, "approximate", gated_by("Gelu")));
  table.push_back(expanded("GlobalLpPool", 2, {1, 1}, "p", expand_global_norm));
  table.push_back(expanded("GroupedMatMul", 29, {3, 4}, "transB", expand_grouped_product));
  table.push_back(expanded("LogCumSumExp", 29, {1, 1}, "axis", expand_running_log_sum));
  table.push_back(expanded("SwiGLU", 28, {2, 2}, "alpha", gated_by("Swish")));
}

}  // namespace ferry::ops::composite
