// Element-wise operators that broadcast their operands against each other.
#include <algorithm>
#include <cmath>

#include "ops/combine.h"
#include "ops/families.h"
#include "ops/gradients/rules.h"

namespace ferry::ops {
namespace {

// Integers are combined as uint64, where overflow wraps instead of being undefined.
struct Binary {
  const char* name;
  size_t most_inputs;
  NearZero near_zero;
  double (*real)(double, double);
  uint64_t (*integer)(uint64_t, uint64_t);
  gradients::Values (*gradient)(const Call&, Gradient&);
  Arithmetic arithmetic = Arithmetic::other;
  // The scale and the shift that a constant second operand amounts to.
  std::pair<double, double> (*affine)(double constant) = nullptr;
  bool (*is_steep_in)(const Call&, size_t input) = nullptr;
};

int64_t as_signed(uint64_t x) { return static_cast<int64_t>(x); }

uint64_t divide_integers(uint64_t a, uint64_t b) {
  if (b == 0) fail(ErrorKind::input, {"An integer was divided by zero."});
  return as_signed(b) == -1 ? 0 - a : static_cast<uint64_t>(as_signed(a) / as_signed(b));
}

// C's remainder, which has the sign of the dividend.
uint64_t truncated_remainder(uint64_t a, uint64_t b) { return a - divide_integers(a, b) * b; }

// Python's, which has the sign of the divisor.
uint64_t floored_remainder(uint64_t a, uint64_t b) {
  const uint64_t rest = truncated_remainder(a, b);
  return rest != 0 && (as_signed(rest) < 0) != (as_signed(b) < 0) ? rest + b : rest;
}

constexpr Binary kAdd{"Add",
                      2,
                      NearZero::other,
                      [](double a, double b) { return a + b; },
                      [](uint64_t a, uint64_t b) { return a + b; },
                      gradients::of_sum,
                      Arithmetic::sum,
                      [](double b) {
                        return std::pair{1.0, b};
                      }};
constexpr Binary kTruncatedMod{"Mod",
                               2,
                               NearZero::steep,
                               [](double a, double b) { return std::fmod(a, b); },
                               truncated_remainder,
                               gradients::of_remainder};
constexpr Binary kFlooredMod{"Mod",
                             2,
                             NearZero::steep,
                             [](double a, double b) {
                               const double rest = std::fmod(a, b);
                               return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
                             },
                             floored_remainder,
                             gradients::of_remainder};

constexpr Binary kBinary[] = {
    kAdd,
    {"Div", 2, NearZero::stays_tiny, [](double a, double b) { return a / b; }, divide_integers,
     gradients::of_quotient, Arithmetic::other,
     [](double b) {
       return std::pair{1 / b, 0.0};
     },
     [](const Call&, size_t input) { return input == 1; }},
    {"Max", kAnyNumber, NearZero::stays_tiny,
     [](double a, double b) { return a > b || std::isnan(a) ? a : b; },
     [](uint64_t a, uint64_t b) { return as_signed(a) > as_signed(b) ? a : b; },
     gradients::of_extreme},
    {"Min", kAnyNumber, NearZero::stays_tiny,
     [](double a, double b) { return a < b || std::isnan(a) ? a : b; },
     [](uint64_t a, uint64_t b) { return as_signed(a) < as_signed(b) ? a : b; },
     gradients::of_extreme},
    {"Mul", 2, NearZero::stays_tiny, [](double a, double b) { return a * b; },
     [](uint64_t a, uint64_t b) { return a * b; }, gradients::of_product, Arithmetic::product,
     [](double b) {
       return std::pair{b, 0.0};
     }},
    {"Sub", 2, NearZero::other, [](double a, double b) { return a - b; },
     [](uint64_t a, uint64_t b) { return a - b; }, gradients::of_difference, Arithmetic::other,
     [](double b) {
       return std::pair{1.0, -b};
     }},
    {"Sum", kAnyNumber, NearZero::other, kAdd.real, kAdd.integer, kAdd.gradient, Arithmetic::sum},
};

Types infer_binary(const Call& call) { return {{call.inputs[0].dtype(), common_shape(call, 0)}}; }

// Applies the operator from left to right.
void run_binary(const Binary& binary, const Call& call, const Tensor& out) {
  if (call.inputs.size() == 1) out.assign(call.inputs[0]);
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    const Tensor& left = i == 1 ? call.inputs[0] : out;
    if (is_float(left.dtype())) {
      combine(left, call.inputs[i], out, binary.real);
    } else {
      combine(left, call.inputs[i], out, binary.integer);
    }
  }
}

// A constant that varies along the channel axis alone, as one number for each channel.
std::optional<std::vector<double>> per_channel(const Tensor& constant, const Shape& shape,
                                               size_t axis) {
  if (!constant.has_data() || constant.shape().size() > shape.size()) return std::nullopt;
  if (constant.count() == 1) return std::vector<double>(shape[axis], constant.to_reals()[0]);
  const size_t missing = shape.size() - constant.shape().size();
  if (axis < missing || constant.shape()[axis - missing] != constant.count() ||
      constant.count() != shape[axis]) {
    return std::nullopt;
  }
  return constant.to_reals();
}

std::optional<ChannelAffine> binary_affine(const Binary& binary, const Call& call, size_t side,
                                           size_t axis) {
  const bool commutes = binary.arithmetic != Arithmetic::other;
  if (side != 0 && !commutes) return std::nullopt;
  const auto values = per_channel(call.inputs[1 - side], call.shape(side), axis);
  if (!values) return std::nullopt;
  ChannelAffine affine;
  for (const double value : *values) {
    const auto [scale, shift] = binary.affine(value);
    affine.scale.push_back(scale);
    affine.shift.push_back(shift);
  }
  return affine;
}

Operator binary_operator(const Binary& binary) {
  const auto run = [&binary](const Call& call, const Outputs& out) {
    run_binary(binary, call, out[0]);
  };
  const auto carry = [&binary](const Call& call, size_t rank) {
    Carriage carriage = elementwise(call, rank);
    carriage.arithmetic = binary.arithmetic;
    return carriage;
  };
  const Arity arity{binary.most_inputs == 2 ? size_t{2} : 1, binary.most_inputs};
  Operator op{binary.name, 6, arity, "broadcast", Kind::computes, infer_binary, run, carry};
  op.near_zero = binary.near_zero;
  op.gradient = binary.gradient;
  op.is_steep_in = binary.is_steep_in;
  if (binary.affine != nullptr) {
    op.keeps_shape = true;
    op.as_affine = [&binary](const Call& call, size_t side, size_t axis) {
      return binary_affine(binary, call, side, axis);
    };
  }
  return op;
}

void run_mod(const Call& call, const Outputs& out) {
  run_binary(call.node.integer("fmod", 0) != 0 ? kTruncatedMod : kFlooredMod, call, out[0]);
}

Types infer_mean(const Call& call) {
  call.require_float(0);
  return infer_binary(call);
}

void run_mean(const Call& call, const Outputs& out) {
  run_binary(kAdd, call, out[0]);
  for (int64_t i = 0; i < out[0].count(); ++i)
    out[0].data<double>()[i] /= static_cast<double>(call.inputs.size());
}

Types infer_power(const Call& call) {
  return {{call.inputs[0].dtype(), broadcast_shape(call.shape(0), call.shape(1))}};
}

// The base and the exponent may differ in type, so both go through float64.
void run_power(const Call& call, const Outputs& out) {
  const Tensor result(DType::f64, out[0].shape());
  combine<double, double>(call.inputs[0].converted(DType::f64),
                          call.inputs[1].converted(DType::f64), result,
                          [](double base, double exponent) { return std::pow(base, exponent); });
  out[0].assign(result);
}

Activation power_activation(const Call& call) {
  const Tensor& exponent = call.inputs[1];
  const bool squares = call.constant_from(1) && exponent.count() == 1 &&
                       exponent.rank() <= call.inputs[0].rank() && exponent.to_reals()[0] == 2;
  return {squares ? Activation::Kind::square : Activation::Kind::none};
}

// It is steep unless the exponent is known to be 1 or more.
bool power_is_steep(const Call& call, size_t /*input*/) {
  const Tensor& exponent = call.inputs[1];
  return !exponent.has_data() || exponent.count() != 1 || exponent.to_reals()[0] < 1;
}

Types infer_prelu(const Call& call) {
  call.require_float(0);
  call.require_float(1);
  require_broadcast(call.shape(1), call.shape(0));
  return {call.inputs[0].type()};
}

void run_prelu(const Call& call, const Outputs& out) {
  combine<double, double>(call.inputs[0], call.inputs[1], out[0],
                          [](double x, double slope) { return x < 0 ? slope * x : x; });
}

}  // namespace

void declare_binary(Table& table) {
  for (const Binary& binary : kBinary) table.push_back(binary_operator(binary));
  table.push_back(
      {"Mean", 6, {1, kAnyNumber}, "", Kind::computes, infer_mean, run_mean, elementwise});
  table.back().gradient = gradients::of_mean;
  table.push_back({"Mod", 10, {2, 2}, "fmod", Kind::computes, infer_binary, run_mod, elementwise});
  table.back().near_zero = kTruncatedMod.near_zero;
  table.back().gradient = kTruncatedMod.gradient;
  table.push_back(
      {"Pow", 1, {2, 2}, "broadcast", Kind::computes, infer_power, run_power, elementwise});
  table.back().gradient = gradients::of_power;
  table.back().as_activation = power_activation;
  table.back().is_steep_in = power_is_steep;
  table.push_back({"PRelu", 7, {2, 2}, "", Kind::computes, infer_prelu, run_prelu, elementwise});
  table.back().gradient = gradients::of_prelu;
  table.back().near_zero = NearZero::stays_tiny;
}

}  // namespace ferry::ops
