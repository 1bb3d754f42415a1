// The gradients of element-wise functions of one operand.
#include <cmath>

#include "ops/gradients/rules.h"
#include "ops/gradients/term.h"

namespace ferry::ops::gradients {
namespace {

// y = f(x), where f has the settings `a` and `b`.
struct Point {
  Term x, y, dy;
  double a, b;
};

Term root_of(const Term& x) { return x.then("Sqrt"); }
Term bell(const Term& x) { return (-(x * x)).then("Exp"); }

// Strictly, as PyTorch's ReLU6 and hard functions have it.
Term if_between(const Term& x, const Term& low, const Term& high, const Term& value) {
  return (x < high).choose((x > low).choose(value, 0), 0);
}

// Of x * sigmoid(u), where `rate` is x times the derivative of u.
Term gated_slope(const Term& u, const Term& rate) {
  const Term gate = u.then("Sigmoid");
  return gate * (rate * (1 - gate) + 1);
}

Term mish_gradient(const Point& p) {
  const Term gate = p.x.then("Softplus").then("Tanh");
  return p.dy * (p.x * p.x.then("Sigmoid") * (1 - gate * gate) + gate);
}

Term exponential_unit_gradient(const Point& p) {
  return p.dy * (p.x > 0).choose(p.b, p.y + p.a * p.b);
}

struct Derivative {
  const char* operators;
  Term (*gradient)(const Point& p);
};

constexpr double kTwoByRootPi = 1.1283791670955126;

constexpr Derivative kDerivatives[] = {
    {"Abs", [](const Point& p) { return p.dy * p.x.then("Sign"); }},
    {"Acos", [](const Point& p) { return -p.dy / root_of(1 - p.x * p.x); }},
    {"Acosh", [](const Point& p) { return p.dy / root_of(p.x * p.x - 1); }},
    {"Asin", [](const Point& p) { return p.dy / root_of(1 - p.x * p.x); }},
    {"Asinh", [](const Point& p) { return p.dy / root_of(p.x * p.x + 1); }},
    {"Atan", [](const Point& p) { return p.dy / (p.x * p.x + 1); }},
    {"Atanh", [](const Point& p) { return p.dy / (1 - p.x * p.x); }},
    {"Celu", [](const Point& p) { return p.dy * (p.x > 0).choose(1, p.y / p.a + 1); }},
    {"Cos", [](const Point& p) { return -p.dy * p.x.then("Sin"); }},
    {"Cosh", [](const Point& p) { return p.dy * p.x.then("Sinh"); }},
    {"Elu Selu", exponential_unit_gradient},
    {"Erf", [](const Point& p) { return p.dy * (bell(p.x) * kTwoByRootPi); }},
    {"Erfc", [](const Point& p) { return p.dy * (bell(p.x) * -kTwoByRootPi); }},
    {"Exp", [](const Point& p) { return p.dy * p.y; }},
    {"Expm1", [](const Point& p) { return p.dy * (p.y + 1); }},
    {"HardSigmoid", [](const Point& p) { return if_between(p.y, 0, 1, p.dy * p.a); }},
    {"HardSwish",
     [](const Point& p) {
       return (p.x > -3).choose((p.x < 3).choose(p.dy * (p.x / 3 + 0.5), p.dy), 0);
     }},
    {"LeakyRelu",
     [](const Point& p) { return ((p.a < 0 ? p.x : p.y) > 0).choose(p.dy, p.dy * p.a); }},
    {"Log", [](const Point& p) { return p.dy / p.x; }},
    {"Log1p", [](const Point& p) { return p.dy / (p.x + 1); }},
    {"Mish", mish_gradient},
    {"Neg", [](const Point& p) { return -p.dy; }},
    {"Reciprocal", [](const Point& p) { return -p.dy * p.y * p.y; }},
    {"Relu", [](const Point& p) { return (p.y > 0).choose(p.dy, 0); }},
    {"Shrink", [](const Point& p) { return (p.x.then("Abs") > p.b).choose(p.dy, 0); }},
    {"Sigmoid", [](const Point& p) { return p.dy * (p.y * (1 - p.y)); }},
    {"Sin", [](const Point& p) { return p.dy * p.x.then("Cos"); }},
    {"Sinh", [](const Point& p) { return p.dy * p.x.then("Cosh"); }},
    {"Softplus", [](const Point& p) { return p.dy * p.x.then("Sigmoid"); }},
    {"Softsign", [](const Point& p) { return p.dy / (p.x.then("Abs") + 1).then("Pow", 2); }},
    {"Sqrt", [](const Point& p) { return p.dy / (p.y * 2); }},
    {"Swish",
     [](const Point& p) {
       const Term u = p.a == 1 ? p.x : p.x * p.a;
       return p.dy * gated_slope(u, u);
     }},
    {"Tan", [](const Point& p) { return p.dy * (p.y * p.y + 1); }},
    {"Tanh", [](const Point& p) { return p.dy * (1 - p.y * p.y); }},
    {"ThresholdedRelu", [](const Point& p) { return (p.x > p.a).choose(p.dy, 0); }},
};

}  // namespace

Values of_function(const Call& call, Gradient& g, std::array<double, 2> settings) {
  if (is_one_of(call.node, "Ceil Floor Round Sign")) return of_flat(call, g);
  const Derivative* row = row_for(call.node, kDerivatives);
  if (row == nullptr) return {};
  const Point point{
      {g, g.operand(0)}, {g, g.result()}, {g, g.incoming()}, settings[0], settings[1]};
  return {row->gradient(point).name()};
}

Values of_gelu(const Call& call, Gradient& g) {
  const Term x(g, g.operand(0));
  const Term dy(g, g.incoming());
  if (activation_of(call).kind == Activation::Kind::gelu) {
    const Term u = x * std::sqrt(0.5);
    const Term density = bell(u) * kTwoByRootPi;
    return {(dy * ((u.then("Erf") + 1 + u * density) * 0.5)).name()};
  }
  // (1 + tanh(v)) / 2 is sigmoid(2 * v).
  const double linear = 2 * std::sqrt(2 / M_PI);
  const double cubic = 0.044715 * linear;
  const Term square = x * x;
  const Term u = x * (square * cubic + linear);
  return {(dy * gated_slope(u, x * (square * (3 * cubic) + linear))).name()};
}

Values of_clip(const Call& call, Gradient& g) {
  const Term y(g, g.result());
  const Term dy(g, g.incoming());
  const auto bound = [&](size_t input, const char* setting, double open) {
    return call.has(input) ? Term(g, g.operand(input)).shaped({}) : call.node.real(setting, open);
  };
  const Term low = bound(1, "min", -HUGE_VAL);
  const Term high = bound(2, "max", HUGE_VAL);
  Values gradients{if_between(y, low, high, dy).name(), "", ""};
  for (const size_t input : {1, 2}) {
    if (!g.needs(input)) continue;
    const Term share =
        (y < high).choose(input == 1 ? (y > low).choose(0, dy) : 0.0, input == 1 ? Term(0) : dy);
    gradients[input] = share.sum(first_axes(call.shape(0).size())).shaped(call.shape(input)).name();
  }
  return gradients;
}

Values of_flat(const Call& call, Gradient& /*g*/) {
  Values none(call.inputs.size(), Gradient::kNone);
  return none;
}

}  // namespace ferry::ops::gradients
