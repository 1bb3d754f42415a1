// MXNet's element-wise, scalar, broadcast and comparison operators, and its products.
#include <cmath>

#include "formats/mxnet/translators.h"

namespace ferry::formats::mxnet {
namespace {

using Unary = std::function<Operand(const Layer&, const Operand&)>;
using Binary = std::function<Operand(const Layer&, const Operand&, const Operand&)>;

Operand with_number(const Layer& layer, const char* op, const Operand& x, double number) {
  return layer.emit(op, {x, layer.scalar(number)});
}

// function(|x|), with the sign of x.
Operand odd(const Layer& layer, const Operand& x, const Unary& function) {
  return layer.emit("Mul", {layer.emit("Sign", {x}), function(layer, layer.emit("Abs", {x}))});
}

Operand truncated(const Layer& layer, const Operand& x) {
  return odd(layer, x, [](const Layer& l, const Operand& size) { return l.emit("Floor", {size}); });
}

Operand cube_root(const Layer& layer, const Operand& x) {
  return odd(layer, x, [](const Layer& l, const Operand& size) {
    return with_number(l, "Pow", size, 1.0 / 3);
  });
}

void declare_unary(Translators& table) {
  const auto add = [&](const char* names, const Unary& function) {
    table.add(names, [function](const Layer& layer) { return function(layer, layer.input(0)); });
  };
  constexpr std::pair<const char*, const char*> kSame[] = {
      {"abs", "Abs"},       {"arccos", "Acos"},
      {"arccosh", "Acosh"}, {"arcsin", "Asin"},
      {"arcsinh", "Asinh"}, {"arctan", "Atan"},
      {"arctanh", "Atanh"}, {"ceil", "Ceil"},
      {"cos", "Cos"},       {"cosh", "Cosh"},
      {"erf", "Erf"},       {"exp", "Exp"},
      {"floor", "Floor"},   {"log", "Log"},
      {"negative", "Neg"},  {"reciprocal", "Reciprocal"},
      {"relu", "Relu"},     {"sigmoid", "Sigmoid"},
      {"sign", "Sign"},     {"sin", "Sin"},
      {"sinh", "Sinh"},     {"softsign", "Softsign"},
      {"sqrt", "Sqrt"},     {"tan", "Tan"},
      {"tanh", "Tanh"}};
  for (const auto& [name, op] : kSame)
    add(name, [op = op](const Layer& l, const Operand& x) { return l.emit(op, {x}); });
  add("BlockGrad stop_gradient identity _copy MakeLoss make_loss amp_cast cast_storage "
      "IdentityAttachKLSparseReg",
      [](const Layer&, const Operand& x) { return x; });
  add("cbrt", cube_root);
  add("rcbrt",
      [](const Layer& l, const Operand& x) { return l.emit("Reciprocal", {cube_root(l, x)}); });
  add("rsqrt",
      [](const Layer& l, const Operand& x) { return l.emit("Reciprocal", {l.emit("Sqrt", {x})}); });
  add("square", [](const Layer& l, const Operand& x) { return l.emit("Mul", {x, x}); });
  add("degrees",
      [](const Layer& l, const Operand& x) { return with_number(l, "Mul", x, 180 / M_PI); });
  add("radians",
      [](const Layer& l, const Operand& x) { return with_number(l, "Mul", x, M_PI / 180); });
  add("expm1", [](const Layer& l, const Operand& x) {
    return with_number(l, "Sub", l.emit("Exp", {x}), 1);
  });
  add("log1p", [](const Layer& l, const Operand& x) {
    return l.emit("Log", {with_number(l, "Add", x, 1)});
  });
  add("log2", [](const Layer& l, const Operand& x) {
    return with_number(l, "Div", l.emit("Log", {x}), M_LN2);
  });
  add("log10", [](const Layer& l, const Operand& x) {
    return with_number(l, "Div", l.emit("Log", {x}), M_LN10);
  });
  add("trunc fix", truncated);
  // Halves go away from zero in `round`, and down in `rint`.
  add("round", [](const Layer& l, const Operand& x) {
    return truncated(l, l.emit("Add", {x, with_number(l, "Mul", l.emit("Sign", {x}), 0.5)}));
  });
  add("rint", [](const Layer& l, const Operand& x) {
    return l.emit("Ceil", {with_number(l, "Sub", x, 0.5)});
  });
  add("logical_not", [](const Layer& l, const Operand& x) {
    return cast_to(l, with_number(l, "Equal", x, 0), DType::f32);
  });
  add("clip", [](const Layer& l, const Operand& x) {
    return l.emit("Clip",
                  {x, l.scalar(l.settings.real("a_min")), l.scalar(l.settings.real("a_max"))});
  });
  add("hard_sigmoid", [](const Layer& l, const Operand& x) {
    return l.emit("HardSigmoid", {x},
                  {{"alpha", Attribute::of_real(l.settings.real("alpha", 0.2))},
                   {"beta", Attribute::of_real(l.settings.real("beta", 0.5))}});
  });
  add("Cast cast", [](const Layer& l, const Operand& x) {
    return l.settings.text("dtype").find("float") != std::string::npos ? x : truncated(l, x);
  });
  add("_contrib_div_sqrt_dim", [](const Layer& l, const Operand& x) {
    return l.emit("Div", {x, l.emit("Sqrt", {cast_to(l, size_at(l, x, -1), DType::f32)})});
  });
}

Binary plain(const char* op) {
  return [op](const Layer& layer, const Operand& a, const Operand& b) {
    return broadcast(layer, op, {a, b});
  };
}

Binary comparison(const char* op, bool negated = false) {
  return [op, negated](const Layer& layer, const Operand& a, const Operand& b) {
    const Operand holds = broadcast(layer, op, {a, b});
    return cast_to(layer, negated ? layer.emit("Not", {holds}) : holds, DType::f32);
  };
}

Binary logical(const char* op) {
  return [op](const Layer& layer, const Operand& a, const Operand& b) {
    return comparison(op)(layer, cast_to(layer, a, DType::boolean),
                          cast_to(layer, b, DType::boolean));
  };
}

// The remainder has the sign of the divisor, and is 0 for a divisor of 0.
Operand modulo(const Layer& layer, const Operand& a, const Operand& b) {
  const Operand rest = broadcast(layer, "Mod", {a, b}, {{"fmod", Attribute::of_int(1)}});
  const Operand crosses =
      with_number(layer, "Less", layer.emit("Mul", {layer.emit("Sign", {rest}), b}), 0);
  const Operand floored = layer.emit("Where", {crosses, layer.emit("Add", {rest, b}), rest});
  return with_rank(
      layer.emit("Where", {with_number(layer, "Equal", b, 0), layer.scalar(0), floored}),
      rest.rank);
}

Operand hypotenuse(const Layer& layer, const Operand& a, const Operand& b) {
  return layer.emit(
      "Sqrt", {broadcast(layer, "Add", {layer.emit("Mul", {a, a}), layer.emit("Mul", {b, b})})});
}

// Each has a name for equal shapes, for broadcasting, and for a scalar on the right or on the left,
// in today's spelling and in the oldest.
void declare_binary(Translators& table) {
  const auto add = [&](std::string_view name, std::string_view old, const Binary& function,
                       std::string_view aliases = "") {
    table.add(cat({"_", name, " _", old, " broadcast_", name, aliases}),
              [function](const Layer& l) {
                const Operand a = l.input(0);
                return function(l, a, l.input(1));
              });
    table.add(cat({"_", name, "_scalar _", old, "Scalar"}), [function](const Layer& l) {
      return function(l, l.input(0), l.scalar(l.settings.real("scalar")));
    });
    // Only these are not symmetric, and have no mirror image.
    if (name != "minus" && name != "div" && name != "power" && name != "mod") return;
    table.add(cat({"_r", name, "_scalar _R", old, "Scalar"}), [function](const Layer& l) {
      return function(l, l.scalar(l.settings.real("scalar")), l.input(0));
    });
  };
  add("plus", "Plus", plain("Add"), " elemwise_add broadcast_add _add _grad_add");
  add("minus", "Minus", plain("Sub"), " elemwise_sub broadcast_sub _sub");
  add("mul", "Mul", plain("Mul"), " elemwise_mul");
  add("div", "Div", plain("Div"), " elemwise_div");
  add("power", "Power", plain("Pow"));
  add("maximum", "Maximum", plain("Max"));
  add("minimum", "Minimum", plain("Min"));
  add("mod", "Mod", modulo);
  add("hypot", "Hypot", hypotenuse);
  add("equal", "Equal", comparison("Equal"));
  add("not_equal", "NotEqual", comparison("Equal", true), " _Not_Equal");
  add("greater", "Greater", comparison("Greater"));
  add("greater_equal", "GreaterEqual", comparison("GreaterOrEqual"), " _Greater_Equal");
  add("lesser", "Lesser", comparison("Less"));
  add("lesser_equal", "LesserEqual", comparison("LessOrEqual"), " _Lesser_Equal");
  add("logical_and", "LogicalAnd", logical("And"));
  add("logical_or", "LogicalOr", logical("Or"));
  add("logical_xor", "LogicalXor", logical("Xor"));
}

// The condition has the values' shape, or one element for each row.
Operand choice(const Layer& layer) {
  const Operands inputs = all_inputs(layer);
  const Operand x = layer.input(1);
  const Operand missing = layer.emit("Sub", {rank_of(layer, x), rank_of(layer, inputs[0])});
  const Operand shape = concatenated(
      layer, {shape_of(layer, inputs[0]), cast_to(layer, filled(layer, missing, 1, 1), DType::i64)},
      0);
  return layer.emit("Where",
                    {cast_to(layer, reshaped(layer, inputs[0], shape, x.rank), DType::boolean), x,
                     layer.input(2)});
}

// Sums over the last axis of the first operand and the first of the second, or over their other
// ends.
Operand dot(const Layer& layer) {
  const Operand a = layer.input(0);
  const Operand b = layer.input(1);
  const bool turns_a = layer.settings.flag("transpose_a", false);
  const bool turns_b = layer.settings.flag("transpose_b", false);
  const Operand left =
      turns_a ? transposed(layer, flattened(layer, a, 1), {1, 0}) : flattened(layer, a, -1);
  const Operand right =
      turns_b ? transposed(layer, flattened(layer, b, -1), {1, 0}) : flattened(layer, b, 1);
  Operand product = layer.emit("MatMul", {left, right});
  if (a.rank == 2 && b.rank == 2) return product;
  if (a.rank == 1 && b.rank == 1) return squeezed(layer, product, {0});
  const Operand shape = concatenated(layer,
                                     {turns_a ? shape_of(layer, a, 1) : shape_of(layer, a, 0, -1),
                                      turns_b ? shape_of(layer, b, 0, -1) : shape_of(layer, b, 1)},
                                     0);
  return reshaped(layer, product, shape,
                  a.rank && b.rank ? std::optional(*a.rank + *b.rank - 2) : std::nullopt);
}

Operand batch_dot(const Layer& layer) {
  const auto operand = [&](size_t i, const char* setting) {
    return layer.settings.flag(setting, false) ? with_axes_swapped(layer, layer.input(i), -2, -1)
                                               : layer.input(i);
  };
  const Operand product =
      broadcast(layer, "MatMul", {operand(0, "transpose_a"), operand(1, "transpose_b")});
  return layer.settings.has("alpha")
             ? with_number(layer, "Mul", product, layer.settings.real("alpha"))
             : product;
}

}  // namespace

void declare_arithmetic(Translators& table) {
  declare_unary(table);
  declare_binary(table);
  table.add("add_n ElementWiseSum",
            [](const Layer& layer) { return broadcast(layer, "Sum", all_inputs(layer)); });
  table.add("batch_dot _linalg_gemm2 linalg_gemm2", batch_dot);
  table.add("dot", dot);
  table.add("where", choice);
}

}  // namespace ferry::formats::mxnet
