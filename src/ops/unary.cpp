// Element-wise operators with one operand.
#include <algorithm>
#include <array>
#include <cmath>

#include "ops/families.h"
#include "ops/gradients/rules.h"

namespace ferry::ops {
namespace {

using Settings = std::array<double, 2>;
using As = Activation::Kind;
constexpr bool kKeepsShape = true;

struct UnaryTraits {
  As activation = As::none;  // whose `a` and `b` are the operator's settings
  NearZero near_zero = NearZero::other;
  bool keeps_shape = false;
};

struct Unary {
  const char* name;
  int64_t first_opset;
  UnaryTraits traits;
  double (*real)(double, Settings);
  int64_t (*integer)(int64_t) = nullptr;  // without one, the operator takes only floats
  const char* attributes = "";
  Settings defaults = {};
};

// Unlike std::clamp, this lets the upper bound win where the bounds cross. NaN passes through.
template <class T>
T bounded(T x, T low, T high) {
  return std::min(std::max(x, low), high);
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); }
int64_t negated(int64_t x) { return static_cast<int64_t>(0 - static_cast<uint64_t>(x)); }

double gelu(double x, bool approximate) {
  if (!approximate) return x / 2 * std::erfc(-x / std::sqrt(2.0));
  return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

// Defaults are float32 in the specification, and so are written as floats.
constexpr Unary kUnary[] = {
    {"Abs",
     6,
     {As::magnitude, NearZero::stays_tiny, kKeepsShape},
     [](double x, Settings) { return std::fabs(x); },
     [](int64_t x) { return x < 0 ? negated(x) : x; }},
    {"Acos", 7, {}, [](double x, Settings) { return std::acos(x); }},
    {"Acosh", 9, {}, [](double x, Settings) { return std::acosh(x); }},
    {"Asin", 7, {}, [](double x, Settings) { return std::asin(x); }},
    {"Asinh", 9, {}, [](double x, Settings) { return std::asinh(x); }},
    {"Atan", 7, {}, [](double x, Settings) { return std::atan(x); }},
    {"Atanh", 9, {}, [](double x, Settings) { return std::atanh(x); }},
    {"Ceil", 6, {As::none, NearZero::steep}, [](double x, Settings) { return std::ceil(x); }},
    {"Celu",
     12,
     {},
     [](double x, Settings s) { return x < 0 ? s[0] * std::expm1(x / s[0]) : x; },
     nullptr,
     "alpha",
     {1}},
    {"Cos", 7, {}, [](double x, Settings) { return std::cos(x); }},
    {"Cosh", 9, {}, [](double x, Settings) { return std::cosh(x); }},
    {"Elu",
     6,
     {As::elu},
     [](double x, Settings s) { return x < 0 ? s[0] * std::expm1(x) : x; },
     nullptr,
     "alpha",
     {1, 1}},
    {"Erf", 9, {As::erf}, [](double x, Settings) { return std::erf(x); }},
    // Not in the standard. Keras writes it for GELU.
    {"Erfc", 1, {}, [](double x, Settings) { return std::erfc(x); }},
    {"Exp",
     6,
     {As::exp, NearZero::other, kKeepsShape},
     [](double x, Settings) { return std::exp(x); }},
    {"Expm1",
     29,
     {As::none, NearZero::stays_tiny},
     [](double x, Settings) { return std::expm1(x); }},
    {"Floor", 6, {As::none, NearZero::steep}, [](double x, Settings) { return std::floor(x); }},
    {"HardSigmoid",
     6,
     {As::hard_sigmoid},
     [](double x, Settings s) { return bounded(s[0] * x + s[1], 0.0, 1.0); },
     nullptr,
     "alpha beta",
     {0.2F, 0.5F}},
    {"HardSwish",
     14,
     {As::hard_swish},
     [](double x, Settings) { return x * bounded(x / 6 + 0.5, 0.0, 1.0); }},
    {"LeakyRelu",
     6,
     {As::leaky, NearZero::stays_tiny, kKeepsShape},
     [](double x, Settings s) { return x < 0 ? s[0] * x : x; },
     nullptr,
     "alpha",
     {0.01F}},
    {"Log",
     6,
     {As::log, NearZero::steep, kKeepsShape},
     [](double x, Settings) { return std::log(x); }},
    {"Log1p",
     29,
     {As::none, NearZero::stays_tiny},
     [](double x, Settings) { return std::log1p(x); }},
    {"Mish", 18, {As::mish}, [](double x, Settings) { return x * std::tanh(softplus(x)); }},
    {"Neg",
     6,
     {As::negate, NearZero::stays_tiny, kKeepsShape},
     [](double x, Settings) { return -x; },
     negated},
    {"Reciprocal", 6, {As::reciprocal, NearZero::steep}, [](double x, Settings) { return 1 / x; }},
    {"Relu",
     6,
     {As::clamp, NearZero::stays_tiny, kKeepsShape},
     [](double x, Settings) { return std::max(x, 0.0); },
     [](int64_t x) { return std::max<int64_t>(x, 0); },
     "",
     {0, HUGE_VAL}},
    {"Round", 11, {}, [](double x, Settings) { return std::nearbyint(x); }},
    {"Selu",
     6,
     {As::elu},
     [](double x, Settings s) { return s[1] * (x < 0 ? s[0] * std::expm1(x) : x); },
     nullptr,
     "alpha gamma",
     {1.6732632423543772F, 1.0507009873554805F}},
    {"Shrink",
     9,
     {},
     [](double x, Settings s) { return x < -s[1]  ? x + s[0]
                                       : x > s[1] ? x - s[0]
                                                  : 0; },
     nullptr,
     "bias lambd",
     {0, 0.5}},
    {"Sigmoid",
     6,
     {As::sigmoid, NearZero::other, kKeepsShape},
     [](double x, Settings) { return logistic(x); }},
    {"Sign",
     9,
     {As::none, NearZero::steep},
     [](double x, Settings) { return x > 0   ? 1
                                     : x < 0 ? -1
                                             : x; },
     [](int64_t x) { return bounded<int64_t>(x, -1, 1); }},
    {"Sin", 7, {}, [](double x, Settings) { return std::sin(x); }},
    {"Sinh", 9, {}, [](double x, Settings) { return std::sinh(x); }},
    {"Softplus", 1, {As::softplus}, [](double x, Settings) { return softplus(x); }},
    {"Softsign", 1, {As::softsign}, [](double x, Settings) { return x / (1 + std::fabs(x)); }},
    {"Sqrt",
     6,
     {As::square_root, NearZero::steep, kKeepsShape},
     [](double x, Settings) { return std::sqrt(x); }},
    {"Swish",
     24,
     {As::swish},
     [](double x, Settings s) { return x * logistic(s[0] * x); },
     nullptr,
     "alpha",
     {1}},
    {"Tan", 7, {}, [](double x, Settings) { return std::tan(x); }},
    {"Tanh",
     6,
     {As::tanh, NearZero::stays_tiny, kKeepsShape},
     [](double x, Settings) { return std::tanh(x); }},
    {"ThresholdedRelu",
     10,
     {},
     [](double x, Settings s) { return x > s[0] ? x : 0; },
     nullptr,
     "alpha",
     {1}},
};

template <class T, class Function>
void map_tensor(const Tensor& x, const Tensor& y, Function function) {
  std::transform(x.data<T>(), x.data<T>() + x.count(), y.data<T>(), function);
}

// The attributes in the order in which they are declared, with defaults for those that are absent.
Settings unary_settings(const Unary& unary, const Node& node) {
  Settings settings = unary.defaults;
  const auto names = split(unary.attributes, ' ');
  for (size_t i = 0; i < names.size(); ++i) settings[i] = node.real(names[i], settings[i]);
  return settings;
}

Activation activation_with(As kind, Settings settings) {
  return {kind, static_cast<float>(settings[0]), static_cast<float>(settings[1])};
}

Operator unary_operator(const Unary& unary) {
  const auto infer = [&unary](const Call& call) {
    if (unary.integer == nullptr) call.require_float(0);
    unary_settings(unary, call.node);
    return Types{call.inputs[0].type()};
  };
  const auto run = [&unary](const Call& call, const Outputs& out) {
    if (!is_float(out[0].dtype()))
      return map_tensor<int64_t>(call.inputs[0], out[0], unary.integer);
    const Settings settings = unary_settings(unary, call.node);
    map_tensor<double>(call.inputs[0], out[0], [&](double x) { return unary.real(x, settings); });
  };
  Operator op{unary.name, unary.first_opset, {1, 1}, unary.attributes, Kind::computes, infer,
              run,        elementwise};
  op.near_zero = unary.traits.near_zero;
  op.keeps_shape = unary.traits.keeps_shape;
  op.gradient = [&unary](const Call& call, Gradient& g) {
    return gradients::of_function(call, g, unary_settings(unary, call.node));
  };
  if (unary.traits.activation == As::none) return op;
  op.as_activation = [&unary](const Call& call) {
    return activation_with(unary.traits.activation, unary_settings(unary, call.node));
  };
  return op;
}

Types infer_gelu(const Call& call) {
  call.require_float(0);
  return {call.inputs[0].type()};
}

Activation gelu_activation(const Call& call) {
  return {call.node.string("approximate", "none") == "tanh" ? As::gelu_tanh : As::gelu};
}

void run_gelu(const Call& call, const Outputs& out) {
  const bool approximate = gelu_activation(call).kind == As::gelu_tanh;
  map_tensor<double>(call.inputs[0], out[0], [&](double x) { return gelu(x, approximate); });
}

std::string gelu_limitation(const Node& node) {
  return unknown_choice(node, "approximate", "none tanh");
}

Types infer_clip(const Call& call) {
  for (const size_t bound : {1, 2}) {
    if (!call.has(bound)) continue;
    call.require_same_type(0, bound);
    if (call.inputs[bound].count() != 1) misfit({"Its bounds must be single numbers."});
  }
  return {call.inputs[0].type()};
}

Settings clip_bounds(const Call& call) {
  return {call.has(1) ? call.constant(1).to_reals()[0] : call.node.real("min", -HUGE_VAL),
          call.has(2) ? call.constant(2).to_reals()[0] : call.node.real("max", HUGE_VAL)};
}

Activation clip_activation(const Call& call) {
  return call.constant_from(1) ? activation_with(As::clamp, clip_bounds(call)) : Activation();
}

void run_clip(const Call& call, const Outputs& out) {
  if (is_float(out[0].dtype())) {
    const Settings bounds = clip_bounds(call);
    return map_tensor<double>(call.inputs[0], out[0],
                              [&](double x) { return bounded(x, bounds[0], bounds[1]); });
  }
  const int64_t low = call.has(1) ? call.inputs[1].to_ints()[0] : INT64_MIN;
  const int64_t high = call.has(2) ? call.inputs[2].to_ints()[0] : INT64_MAX;
  map_tensor<int64_t>(call.inputs[0], out[0], [&](int64_t x) { return bounded(x, low, high); });
}

Types infer_cast(const Call& call) {
  return {{call.has(1) ? call.inputs[1].dtype()
                       : dtype_of_onnx_code(call.node.integer("to")).value_or(DType::f32),
           call.shape(0)}};
}

Carriage carry_cast(const Call& call, size_t rank) {
  const DType type = infer_cast(call)[0].dtype;
  const bool holds_any_index = type == DType::i64 || type == DType::i32;
  return {{first_axes(rank)},
          {first_axes(rank)},
          holds_any_index ? Arithmetic::copy : Arithmetic::other,
          {1}};
}

std::string cast_limitation(const Node& node) {
  const int64_t code = node.integer("to");
  return dtype_of_onnx_code(code) ? "" : cat({"the element type ", code});
}

}  // namespace

void declare_unary(Table& table) {
  for (const Unary& unary : kUnary) table.push_back(unary_operator(unary));
  table.push_back({"Cast",
                   6,
                   {1, 1},
                   "to saturate round_mode",
                   Kind::casts,
                   infer_cast,
                   nullptr,
                   carry_cast,
                   cast_limitation});
  table.back().gradient = gradients::of_view;
  table.back().keeps_shape = true;
  table.push_back({"CastLike",
                   15,
                   {2, 2},
                   "saturate round_mode",
                   Kind::casts,
                   infer_cast,
                   nullptr,
                   carry_cast});
  table.back().gradient = gradients::of_view;
  table.push_back(
      {"Clip", 6, {1, 3}, "min max", Kind::computes, infer_clip, run_clip, elementwise});
  table.back().gradient = gradients::of_clip;
  table.back().keeps_shape = true;
  table.back().near_zero = NearZero::stays_tiny;
  table.back().as_activation = clip_activation;
  table.push_back({"Gelu",
                   20,
                   {1, 1},
                   "approximate",
                   Kind::computes,
                   infer_gelu,
                   run_gelu,
                   elementwise,
                   gelu_limitation});
  table.back().gradient = gradients::of_gelu;
  table.back().as_activation = gelu_activation;
}

}  // namespace ferry::ops
