// Element-wise operators that broadcast their operands against each other.
#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "ops/broadcast.h"
#include "ops/families.h"

namespace ferry::ops {
namespace {

// Integers are combined as uint64, where overflow wraps instead of being undefined.
struct Binary {
  const char* name;
  size_t most_inputs;
  double (*real)(double, double);
  uint64_t (*integer)(uint64_t, uint64_t);
};

int64_t as_signed(uint64_t x) { return static_cast<int64_t>(x); }

uint64_t divide_integers(uint64_t a, uint64_t b) {
  if (b == 0) fail(ErrorKind::input, {"An integer was divided by zero."});
  return as_signed(b) == -1 ? 0 - a : static_cast<uint64_t>(as_signed(a) / as_signed(b));
}

constexpr Binary kBinary[] = {
    {"Add", 2, [](double a, double b) { return a + b; },
     [](uint64_t a, uint64_t b) { return a + b; }},
    {"Div", 2, [](double a, double b) { return a / b; }, divide_integers},
    {"Max", kAnyNumber, [](double a, double b) { return a > b || std::isnan(a) ? a : b; },
     [](uint64_t a, uint64_t b) { return as_signed(a) > as_signed(b) ? a : b; }},
    {"Min", kAnyNumber, [](double a, double b) { return a < b || std::isnan(a) ? a : b; },
     [](uint64_t a, uint64_t b) { return as_signed(a) < as_signed(b) ? a : b; }},
    {"Mul", 2, [](double a, double b) { return a * b; },
     [](uint64_t a, uint64_t b) { return a * b; }},
    {"Sub", 2, [](double a, double b) { return a - b; },
     [](uint64_t a, uint64_t b) { return a - b; }},
    {"Sum", kAnyNumber, [](double a, double b) { return a + b; },
     [](uint64_t a, uint64_t b) { return a + b; }},
};

// `out` may be `a`.
template <class T>
void combine(const Tensor& a, const Tensor& b, const Tensor& out, T (*function)(T, T)) {
  const BroadcastRows rows({a.shape(), b.shape()}, out.shape());
  T* y = out.data<T>();
  for (int64_t row = 0; row < rows.rows(); ++row) {
    const T* left = a.data<T>() + rows.start(0, row);
    const T* right = b.data<T>() + rows.start(1, row);
    for (int64_t i = 0; i < rows.length(); ++i)
      *y++ = function(left[i * rows.step(0)], right[i * rows.step(1)]);
    progress::beat();
  }
}

Types infer_binary(const Call& call) {
  Shape shape = call.shape(0);
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    call.require_same_type(0, i);
    shape = broadcast_shape(shape, call.shape(i));
  }
  return {{call.inputs[0].dtype(), shape}};
}

Operator binary_operator(const Binary& binary) {
  const auto run = [&binary](const Call& call, const Outputs& out) {
    if (call.inputs.size() == 1) out[0].assign(call.inputs[0]);
    for (size_t i = 1; i < call.inputs.size(); ++i) {
      const Tensor& left = i == 1 ? call.inputs[0] : out[0];
      if (is_float(left.dtype())) {
        combine(left, call.inputs[i], out[0], binary.real);
      } else {
        combine(left, call.inputs[i], out[0], binary.integer);
      }
    }
  };
  const Arity arity{binary.most_inputs == 2 ? size_t{2} : 1, binary.most_inputs};
  return {binary.name, 6, arity, "broadcast", Kind::computes, infer_binary, run};
}

Types infer_power(const Call& call) {
  return {{call.inputs[0].dtype(), broadcast_shape(call.shape(0), call.shape(1))}};
}

// The base and the exponent may differ in type, so both go through float64.
void run_power(const Call& call, const Outputs& out) {
  const Tensor result(DType::f64, out[0].shape());
  combine<double>(call.inputs[0].converted(DType::f64), call.inputs[1].converted(DType::f64),
                  result, [](double base, double exponent) { return std::pow(base, exponent); });
  out[0].assign(result);
}

Types infer_prelu(const Call& call) {
  call.require_float(0);
  call.require_float(1);
  require_broadcast(call.shape(1), call.shape(0));
  return {call.inputs[0].type()};
}

void run_prelu(const Call& call, const Outputs& out) {
  combine<double>(call.inputs[0], call.inputs[1], out[0],
                  [](double x, double slope) { return x < 0 ? slope * x : x; });
}

}  // namespace

void declare_binary(Table& table) {
  for (const Binary& binary : kBinary) table.push_back(binary_operator(binary));
  table.push_back({"Pow", 1, {2, 2}, "broadcast", Kind::computes, infer_power, run_power});
  table.push_back({"PRelu", 7, {2, 2}, "", Kind::computes, infer_prelu, run_prelu});
}

}  // namespace ferry::ops
