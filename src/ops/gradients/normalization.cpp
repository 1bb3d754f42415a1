// Softmax and the normalisations. Those that are seldom trained are just written out in steps.
#include "ops/normalization.h"

#include <algorithm>

#include "ops/gradients/rules.h"
#include "ops/gradients/term.h"
#include "ops/standardization.h"

namespace ferry::ops::gradients {
namespace {

// Where the size is zero, `x` stays as it is.
Values divided_by_size(const Term& x, const Term& size) {
  return {(x / (size == 0).choose(1, size)).name()};
}

Term norm_of(const Term& x, int64_t p, int64_t axis) {
  if (p == 1 || p == 2) return x.reduced(p == 1 ? "ReduceL1" : "ReduceL2", {axis});
  const auto power = static_cast<double>(p);
  return x.then("Abs").then("Pow", power).sum({axis}).then("Pow", 1 / power);
}

}  // namespace

Values of_softmax(const Call& call, Gradient& g) {
  const Ints axes = marked_axes(softmax_axes(call));
  const Term y(g, g.result());
  const Term dy(g, g.incoming());
  if (operator_of(call.node).gives_logarithms) {
    const Term total = dy.sum(axes);
    return {(dy - y.then("Exp") * total).name()};
  }
  return {(y * (dy - (dy * y).sum(axes))).name()};
}

// The statistics are worked out again, which costs less than keeping the standardised values.
Values of_standardization(const Call& call, Gradient& g) {
  if (!g.incoming(1).empty() || !g.incoming(2).empty()) return {};
  const Standardization how = standardization_of(call);
  const Shape runs{call.inputs[0].count() / how.length, how.length};
  const Term x = Term(g, g.operand(0)).shaped(runs);
  const Term dy = Term(g, g.incoming()).shaped(how.shape);
  const Term spread = how.centers ? x - x.mean({1}) : x;
  const Term inverse = ((spread * spread).mean({1}) + how.epsilon).then("Sqrt").then("Reciprocal");
  const Term standard = spread * inverse;
  const auto for_parameter = [&](size_t input, const Term& shares, const Shape& shape) {
    return g.shaped(g.summed_to(shares.name(), how.shape, shape), call.shape(input));
  };
  Values gradients(3);
  if (g.needs(1)) gradients[1] = for_parameter(1, dy * standard.shaped(how.shape), how.scale_shape);
  if (g.needs(2)) gradients[2] = for_parameter(2, dy, how.bias_shape);
  const Term scaled = (dy * Term(g, g.operand(1)).shaped(how.scale_shape)).shaped(runs);
  const Term along = (scaled * standard).mean({1});
  const Term centered = how.centers ? scaled - scaled.mean({1}) : scaled;
  gradients[0] = ((centered - standard * along) * inverse).shaped(call.shape(0)).name();
  return gradients;
}

Values lp_norm_in_steps(const Call& call, Expansion& e) {
  const Term x(e, e.operand(0));
  return divided_by_size(x, norm_of(x, call.node.integer("p", 2), call.node.integer("axis", -1)));
}

Values row_norm_in_steps(const Call& call, Expansion& e) {
  const Term x(e, e.operand(0));
  const int64_t axis = call.inputs[0].rank() == 1 ? 0 : 1;
  const std::string norm = call.node.string("norm", "MAX");
  return divided_by_size(
      x, norm == "MAX" ? x.reduced("ReduceMax", {axis}) : norm_of(x, norm == "L1" ? 1 : 2, axis));
}

Values local_response_in_steps(const Call& call, Expansion& e) {
  const Node& node = call.node;
  const Term x(e, e.operand(0));
  const int64_t size = node.integer("size");
  const int64_t channels = call.shape(0)[1];
  const int64_t before = std::min((size - 1) / 2, channels);
  const int64_t after = std::min(size / 2, channels);
  const Value squares = e.padded((x * x).name(), 1, before, after);
  Value total;
  for (int64_t first = 0; first <= before + after; ++first)
    total = e.plus(e.slice(squares, 1, first, first + channels), total);
  const double alpha = node.real("alpha", 1e-4F) / static_cast<double>(size);
  const Term base = Term(e, total) * alpha + node.real("bias", 1);
  return {(x * base.then("Pow", -node.real("beta", 0.75))).name()};
}

Values mean_variance_in_steps(const Call& call, Expansion& e) {
  Ints axes = call.node.integers("axes", {0, 2, 3});
  if (axes.empty()) axes = first_axes(call.shape(0).size());
  const Term x(e, e.operand(0));
  const Term spread = x - x.mean(axes);
  const Term deviation = (spread * spread).mean(axes).then("Sqrt");
  return {(spread / (deviation + call.node.real("epsilon", 1e-9))).name()};
}

}  // namespace ferry::ops::gradients
