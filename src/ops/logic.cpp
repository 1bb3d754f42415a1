// Operators that make booleans, or choose by them.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

#include "ops/combine.h"
#include "ops/families.h"
#include "ops/gradients/rules.h"

namespace ferry::ops {
namespace {

template <class Relation, class T>
int64_t holds(T a, T b) {
  return Relation()(a, b) ? 1 : 0;
}

template <class Relation>
Operator relation(const char* name, int64_t first_opset) {
  const auto infer = [](const Call& call) {
    return Types{{DType::boolean, common_shape(call, 0)}};
  };
  const auto run = [](const Call& call, const Outputs& out) {
    if (is_float(call.inputs[0].dtype())) {
      combine(call.inputs[0], call.inputs[1], out[0], holds<Relation, double>);
    } else {
      combine(call.inputs[0], call.inputs[1], out[0], holds<Relation, int64_t>);
    }
  };
  return {name, first_opset, {2, 2}, "broadcast", Kind::computes, infer, run, elementwise};
}

Operator predicate(const char* name, int64_t first_opset, const char* attributes,
                   bool (*test)(double)) {
  const auto infer = [](const Call& call) { return Types{{DType::boolean, call.shape(0)}}; };
  const auto run = [test](const Call& call, const Outputs& out) {
    const bool negative = call.node.integer("detect_negative", 1) != 0;
    const bool positive = call.node.integer("detect_positive", 1) != 0;
    const Tensor x = call.inputs[0].converted(DType::f64);
    std::transform(x.data<double>(), x.data<double>() + x.count(), out[0].data<int64_t>(),
                   [&](double value) { return test(value) && (value < 0 ? negative : positive); });
  };
  return {name, first_opset, {1, 1}, attributes, Kind::computes, infer, run, elementwise};
}

Types infer_where(const Call& call) {
  call.require_integer(0);
  return {{call.inputs[1].dtype(), broadcast_shape(call.shape(0), common_shape(call, 1))}};
}

// Floats and integers both take eight bytes here.
void run_where(const Call& call, const Outputs& out) {
  const BroadcastRows rows({call.shape(0), call.shape(1), call.shape(2)}, out[0].shape());
  char* y = out[0].data();
  for (int64_t row = 0; row < rows.rows(); ++row) {
    const int64_t starts[] = {rows.start(0, row), rows.start(1, row), rows.start(2, row)};
    for (int64_t i = 0; i < rows.length(); ++i, y += 8) {
      const size_t chosen =
          call.inputs[0].data<int64_t>()[starts[0] + i * rows.step(0)] != 0 ? 1 : 2;
      std::memcpy(y, call.inputs[chosen].data() + 8 * (starts[chosen] + i * rows.step(chosen)), 8);
    }
    progress::beat();
  }
}

}  // namespace

void declare_logic(Table& table) {
  table.push_back(relation<std::logical_and<>>("And", 1));
  table.push_back(relation<std::equal_to<>>("Equal", 1));
  table.back().takes_strings = true;
  table.push_back(relation<std::greater<>>("Greater", 1));
  table.push_back(relation<std::greater_equal<>>("GreaterOrEqual", 12));
  table.push_back(relation<std::less<>>("Less", 1));
  table.push_back(relation<std::less_equal<>>("LessOrEqual", 12));
  table.push_back(relation<std::logical_or<>>("Or", 1));
  table.push_back(relation<std::not_equal_to<>>("Xor", 1));
  table.push_back(predicate("IsInf", 10, "detect_negative detect_positive",
                            [](double x) { return std::isinf(x); }));
  table.push_back(predicate("IsNaN", 9, "", [](double x) { return std::isnan(x); }));
  table.push_back(predicate("Not", 1, "", [](double x) { return x == 0; }));
  table.push_back({"Where", 9, {3, 3}, "", Kind::computes, infer_where, run_where, elementwise});
  table.back().gradient = gradients::of_where;
  table.back().near_zero = NearZero::stays_tiny;
  table.back().takes_strings = true;
}

}  // namespace ferry::ops
