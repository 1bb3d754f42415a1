// The operations that `x * 2` and its like leave in a model: arithmetic, logic and reductions.
#include "formats/keras/translators.h"

namespace ferry::formats::keras {
namespace arithmetic {

using N = Network&;
using C = const Call&;
using X = const Flow&;

// What operands are made into first.
enum class Takes : uint8_t { numbers, floats, booleans };

Flow taken(Network& net, const Flow& x, Takes takes) {
  if (takes == Takes::booleans) return net.with_type(x, DType::boolean);
  const bool counts_as_float = takes == Takes::floats || net.type_of(x) == DType::boolean;
  return counts_as_float ? net.floats(x) : x;
}

struct Row {
  const char* names;
  const char* op;
  Takes takes = Takes::floats;
  Flow (*finish)(N, X) = nullptr;
};

Flow squared(N net, X y) { return net.apply("Mul", {y, y}); }

const Row kUnary[] = {
    {"abs absolute", "Abs", Takes::numbers},
    {"negative neg", "Neg", Takes::numbers},
    {"sign", "Sign", Takes::numbers},
    {"sqrt", "Sqrt"},
    {"log", "Log"},
    {"sin", "Sin"},
    {"cos", "Cos"},
    {"tan", "Tan"},
    {"erf", "Erf"},
    {"floor", "Floor"},
    {"ceil", "Ceil"},
    {"reciprocal", "Reciprocal"},
    {"is_nan isnan", "IsNaN"},
    {"logical_not", "Not", Takes::booleans},
    {"square", "Identity", Takes::numbers, squared},
    {"rsqrt", "Sqrt", Takes::floats, [](N net, X y) { return net.apply("Reciprocal", {y}); }},
    {"log1p", "Identity", Takes::floats, [](N net, X y) {
       return net.apply("Log", {net.apply("Add", {y, net.number(1)})});
     }}};

const Row kBinary[] = {
    {"add add_v2", "Add", Takes::numbers},
    {"subtract sub", "Sub", Takes::numbers},
    {"multiply mul", "Mul", Takes::numbers},
    {"divide true_divide truediv real_div realdiv", "Div"},
    {"power pow", "Pow"},
    {"maximum", "Max", Takes::numbers},
    {"minimum", "Min", Takes::numbers},
    {"squared_difference", "Sub", Takes::numbers, squared},
    {"equal eq", "Equal", Takes::numbers},
    {"not_equal ne", "Equal", Takes::numbers, [](N net, X y) { return net.apply("Not", {y}); }},
    {"greater", "Greater", Takes::numbers},
    {"greater_equal", "GreaterOrEqual", Takes::numbers},
    {"less", "Less", Takes::numbers},
    {"less_equal", "LessOrEqual", Takes::numbers},
    {"logical_and", "And", Takes::booleans},
    {"logical_or", "Or", Takes::booleans}};

const Row kReductions[] = {{"sum reduce_sum", "ReduceSum", Takes::numbers},
                           {"mean reduce_mean", "ReduceMean"},
                           {"max amax reduce_max", "ReduceMax", Takes::numbers},
                           {"min amin reduce_min", "ReduceMin", Takes::numbers},
                           {"prod reduce_prod", "ReduceProd", Takes::numbers},
                           {"logsumexp reduce_logsumexp", "ReduceLogSumExp"}};

Flows pair_of(const Call& call) {
  return call.operands(std::vector{&call.first_argument(), &call.argument("y x2 other b", 1)});
}

Flow element_wise(const Call& call, const Row& row, Flows operands) {
  for (Flow& x : operands) x = taken(call.net, x, row.takes);
  const Flow y = call.net.apply(row.op, promoted(call.net, operands));
  return row.finish == nullptr ? y : row.finish(call.net, y);
}

// `reduce` gets the input, its axes, and whether they are kept.
Translator reduction(Takes takes, std::function<Value(N, const Value&, const Ints&, bool)> reduce) {
  return {"axis keepdims keep_dims", [takes, reduce = std::move(reduce)](C call) -> Flows {
            const Value x = call.net.plain(taken(call.net, call.input(), takes));
            const Ints axes = call.axes(x, call.argument("axis", 1));
            return {axes.empty() ? x : reduce(call.net, x, axes, call.flag("keepdims keep_dims"))};
          }};
}

Value variance(N net, const Value& x, const Ints& axes, bool keeps_axes) {
  const Value centred = net.step("Sub", {x, net.reduce("ReduceMean", x, axes)});
  return net.reduce("ReduceMean", net.step("Mul", {centred, centred}), axes, keeps_axes);
}

Flows matrix_product(C call) {
  Network& net = call.net;
  const Flows sides = pair_of(call);
  const auto side = [&](size_t i, const char* setting) {
    const Value x = net.plain(net.floats(sides[i]));
    return call.flag(setting) ? net.swap_axes(x, -1, -2) : x;
  };
  return {net.step("MatMul", {side(0, "transpose_a"), side(1, "transpose_b")})};
}

Flows einsum(C call) {
  Values inputs;
  for (size_t i = 0; !call.argument("", i).is_null(); ++i)
    inputs.push_back(call.net.plain(call.net.floats(call.operand(call.argument("", i)))));
  if (inputs.empty()) call.lack({"no operands"});
  return {call.net.step("Einsum", inputs,
                        {{"equation", Attribute::of_string(call.text("subscripts", ""))}})};
}

Flows clip(C call) {
  Flow y = call.input();
  const std::pair<const char*, const Json*> bounds[] = {
      {"Max", &call.argument("x_min clip_value_min", 1)},
      {"Min", &call.argument("x_max clip_value_max", 2)}};
  for (const auto& [op, bound] : bounds) {
    if (!bound->is_null())
      y = call.net.apply(op, promoted(call.net, {y, call.operand(*bound, call.net.type_of(y))}));
  }
  return {y};
}

// An operation's `dtype` is in its call in Keras 2, and among its settings in Keras 3.
DType asked_type(C call, const Flow& x) {
  const Json& name = call.net.version() < 3 ? call.named("dtype") : call.argument("dtype");
  if (name.is_null()) return call.net.type_of(x);
  const std::optional<DType> type = dtype_named(name.string());
  if (!type || *type == DType::string) call.lack({"the type ", quote(name.string())});
  return is_float(*type) ? DType::f32 : *type;
}

Translator filling(double number) {
  return {"", [number](C call) -> Flows {
            const Value x = call.net.plain(call.input());
            return {call.net.filled_like(x, number, asked_type(call, x))};
          }};
}

}  // namespace arithmetic

Value any_along(Network& net, const Value& x, const Ints& axes, bool keeps_axes) {
  const Value count = net.reduce("ReduceSum", net.cast(x, DType::f32), axes, keeps_axes);
  return net.step("Greater", {count, net.number(0)});
}

void declare_arithmetic(Translators& table) {
  using namespace arithmetic;
  using V = const Value&;
  for (const Row& row : kUnary)
    table.add(row.names,
              {"", [&row](C call) { return Flows{element_wise(call, row, {call.input()})}; }});
  for (const Row& row : kBinary)
    table.add(row.names, {"y x2 other", [&row](C call) {
                            return Flows{element_wise(call, row, pair_of(call))};
                          }});
  for (const Row& row : kReductions) {
    table.add(row.names, reduction(row.takes, [&row](N net, V x, const Ints& axes, bool keeps) {
                return net.reduce(row.op, x, axes, keeps);
              }));
  }
  table.add("var reduce_variance", reduction(Takes::floats, variance));
  table.add("std reduce_std",
            reduction(Takes::floats, [](N net, V x, const Ints& axes, bool keeps) {
              return net.step("Sqrt", {variance(net, x, axes, keeps)});
            }));
  table.add("any reduce_any", reduction(Takes::booleans, any_along));
  table.add("all reduce_all",
            reduction(Takes::booleans, [](N net, V x, const Ints& axes, bool keeps) {
              return net.step("Not", {any_along(net, net.step("Not", {x}), axes, keeps)});
            }));
  table.add("matmul", {"x2 b transpose_a transpose_b", matrix_product});
  table.add("einsum", {"subscripts", einsum});
  table.add("clip clip_by_value", {"x_min x_max clip_value_min clip_value_max", clip});
  table.add("cast convert_to_tensor identity stop_gradient",
            {"", [](C call) {
               return Flows{call.net.with_type(call.input(), asked_type(call, call.input()))};
             }});
  table.add(
      "bias_add",
      {"bias", [](C call) {
         return Flows{call.net.apply(
             "Add", call.operands(std::vector{&call.first_argument(), &call.argument("bias", 1)}))};
       }});
  table.add("zeros_like", filling(0));
  table.add("ones_like", filling(1));
}

}  // namespace ferry::formats::keras
