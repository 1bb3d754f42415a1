// The gradients of element-wise operators that broadcast their operands against each other.
#include "ops/gradients/rules.h"
#include "ops/gradients/term.h"

namespace ferry::ops::gradients {
namespace {

// `share` gives an input's gradient in the shape of the result. It is asked only where needed.
Values for_each_operand(const Call& call, Gradient& g, const std::function<Term(size_t)>& share) {
  Values gradients(call.inputs.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (g.needs(i)) gradients[i] = g.summed_to(share(i).name(), g.result_shape(), call.shape(i));
  }
  return gradients;
}

// The derivative of x to the power of the call's second input.
Term power_slope(const Call& call, Gradient& g) {
  const Term x(g, g.operand(0));
  const Tensor& stated = call.inputs[1];
  if (!stated.has_data() || stated.count() != 1) {
    const Term exponent(g,
                        is_float(stated.dtype()) ? g.operand(1) : g.cast(g.operand(1), DType::f32));
    return (exponent == 0).choose(0, x.then("Pow", exponent - 1) * exponent);
  }
  const double exponent = stated.to_reals()[0];
  if (exponent == 0) return 0;
  return (exponent == 2 ? x : x.then("Pow", exponent - 1)) * exponent;
}

}  // namespace

Values of_sum(const Call& call, Gradient& g) {
  return for_each_operand(call, g, [&](size_t) { return Term(g, g.incoming()); });
}

Values of_mean(const Call& call, Gradient& g) {
  const Term share = Term(g, g.incoming()) / static_cast<double>(call.inputs.size());
  return for_each_operand(call, g, [&](size_t) { return Term(g, share.name()); });
}

Values of_difference(const Call& call, Gradient& g) {
  Values gradients = of_sum(call, g);
  if (g.needs(1)) gradients[1] = g.step("Neg", {gradients[1]});
  return gradients;
}

Values of_product(const Call& call, Gradient& g) {
  const Term dy(g, g.incoming());
  return for_each_operand(call, g, [&](size_t i) { return dy * Term(g, g.operand(1 - i)); });
}

Values of_quotient(const Call& call, Gradient& g) {
  const Term share = Term(g, g.incoming()) / Term(g, g.operand(1));
  return for_each_operand(call, g,
                          [&](size_t i) { return i == 0 ? share : -share * Term(g, g.result()); });
}

Values of_remainder(const Call& call, Gradient& g) {
  const Term dy(g, g.incoming());
  const Term lost = Term(g, g.result()) - Term(g, g.operand(0));
  return for_each_operand(
      call, g, [&](size_t i) { return i == 0 ? dy : dy * (lost / Term(g, g.operand(1))); });
}

// Operands that tie share alike.
Values of_extreme(const Call& call, Gradient& g) {
  const auto wins = [&](size_t i) { return Term(g, g.operand(i)) == Term(g, g.result()); };
  Term winners = wins(0).choose(1, 0);
  for (size_t i = 1; i < call.inputs.size(); ++i) winners = winners + wins(i).choose(1, 0);
  const Term share = Term(g, g.incoming()) / winners;
  return for_each_operand(call, g, [&](size_t i) { return wins(i).choose(share, 0); });
}

Values of_power(const Call& call, Gradient& g) {
  const Term x(g, g.operand(0));
  const Term dy(g, g.incoming());
  return for_each_operand(call, g, [&](size_t i) {
    if (i == 0) return dy * power_slope(call, g);
    return dy * (x == 0).choose(0, Term(g, g.result()) * x.then("Log"));
  });
}

Values of_prelu(const Call& call, Gradient& g) {
  const Term x(g, g.operand(0));
  const Term dy(g, g.incoming());
  return for_each_operand(call, g, [&](size_t i) {
    return i == 0 ? (x > 0).choose(dy, dy * Term(g, g.operand(1))) : (x > 0).choose(0, dy * x);
  });
}

Values of_where(const Call& call, Gradient& g) {
  const Term condition(g, g.operand(0));
  const Term dy(g, g.incoming());
  if (g.needs(0)) return {};
  return for_each_operand(call, g, [&](size_t i) {
    return i == 1 ? condition.choose(dy, 0) : condition.choose(0, dy);
  });
}

}  // namespace ferry::ops::gradients
