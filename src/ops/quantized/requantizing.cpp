// ONNX Runtime's QLinear operators: a plain operator between dequantising and quantising. Each
// operand is followed by its scale and its zero point.
#include <algorithm>

#include "ops/quantized/coded.h"
#include "ops/quantized/families.h"

namespace ferry::ops::quantized {
namespace {

Value floats_at(const Call& call, Expansion& g, size_t first) {
  return dequantized(g, call, {first, first + 1, first + 2});
}

ExpansionRule around(const char* op, size_t operands) {
  return [op, operands](const Call& call, Expansion& g) -> Expansion::Values {
    Expansion::Values inputs;
    for (size_t i = 0; i < operands; ++i) inputs.push_back(floats_at(call, g, 3 * i));
    return {quantized(g, call, g.step(op, inputs, call.node.attributes), 3 * operands)};
  };
}

ExpansionRule around_pooling(const char* op) {
  return [op](const Call& call, Expansion& g) -> Expansion::Values {
    call.require_rank(0, 3);
    Attributes attributes = call.node.attributes;
    attributes.erase("channels_last");
    const Value x = floats_at(call, g, 0);
    if (call.node.integer("channels_last", 0) == 0)
      return {quantized(g, call, g.step(op, {x}, attributes), 3)};
    Ints to_first = first_axes(call.shape(0).size());
    Ints to_last = to_first;
    std::rotate(to_first.begin() + 1, to_first.end() - 1, to_first.end());
    std::rotate(to_last.begin() + 1, to_last.begin() + 2, to_last.end());
    const Value y = g.step(op, {g.transpose(x, to_first)}, attributes);
    return {quantized(g, call, g.transpose(y, to_last), 3)};
  };
}

Expansion::Values expand_qlinear_softmax(const Call& call, Expansion& g) {
  const Value x = floats_at(call, g, 0);
  const Attributes axis{{"axis", Attribute::of_int(call.node.integer("axis", -1))}};
  if (call.node.integer("opset") >= 13)
    return {quantized(g, call, g.step("Softmax", {x}, axis), 3)};
  // The older Softmax takes the later axes along with its own.
  const Value flat = g.step("Softmax", {g.step("Flatten", {x}, axis)});
  return {quantized(g, call, g.step("Reshape", {flat, g.step("Shape", {x})}), 3)};
}

Expansion::Values expand_qlinear_concat(const Call& call, Expansion& g) {
  if (call.inputs.size() % 3 != 2)
    fail(ErrorKind::format, {"Each of its parts needs a scale and a zero point."});
  Expansion::Values parts;
  for (size_t i = 2; i < call.inputs.size(); i += 3) parts.push_back(floats_at(call, g, i));
  return {quantized(g, call, g.concat(parts, call.node.integer("axis")), 0)};
}

Expansion::Values expand_qlinear_where(const Call& call, Expansion& g) {
  const Value y = g.step("Where", {g.operand(0), floats_at(call, g, 1), floats_at(call, g, 4)});
  return {quantized(g, call, y, 7)};
}

}  // namespace

void declare_requantizing(Table& table) {
  const auto add = [&](const char* name, Arity arity, const char* attributes, ExpansionRule rule) {
    table.push_back(quantizing(name, 1, arity, attributes, std::move(rule)));
  };
  add("com.microsoft.QLinearAdd", {2, 8}, "", around("Add", 2));
  add("com.microsoft.QLinearAveragePool", {2, 5},
      "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides",
      around_pooling("AveragePool"));
  add("com.microsoft.QLinearConcat", {5, kAnyNumber}, "axis", expand_qlinear_concat);
  add("com.microsoft.QLinearGlobalAveragePool", {2, 5}, "channels_last",
      around_pooling("GlobalAveragePool"));
  add("com.microsoft.QLinearLeakyRelu", {2, 5}, "alpha", around("LeakyRelu", 1));
  add("com.microsoft.QLinearMul", {2, 8}, "", around("Mul", 2));
  add("com.microsoft.QLinearSigmoid", {2, 5}, "", around("Sigmoid", 1));
  add("com.microsoft.QLinearSoftmax", {2, 5}, "axis opset", expand_qlinear_softmax);
  add("com.microsoft.QLinearWhere", {9, 9}, "", expand_qlinear_where);
}

}  // namespace ferry::ops::quantized
