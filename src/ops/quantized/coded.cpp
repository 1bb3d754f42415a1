#include "ops/quantized/coded.h"

#include "ops/quantized/coding.h"

namespace ferry::ops::quantized {
namespace {

bool has_list_at_most(const Call& call, const Coded& operand) {
  const auto is_list = [&](size_t i) { return !call.has(i) || call.inputs[i].rank() <= 1; };
  return is_list(operand.scale) && is_list(operand.zero);
}

Expansion::Values coded_inputs(Expansion& g, const Call& call, const Coded& operand) {
  return {required(call, operand.codes),
          operand.scale == Coded::kNone ? g.number(1) : required(call, operand.scale),
          g.operand(operand.zero)};
}

}  // namespace

Value required(const Call& call, size_t input) {
  if (!call.has(input)) fail(ErrorKind::format, {"Input ", input + 1, " is missing."});
  return call.node.inputs[input];
}

Value dequantized(Expansion& g, const Call& call, const Coded& operand, int64_t axis) {
  const Expansion::Values inputs = coded_inputs(g, call, operand);
  if (has_list_at_most(call, operand))
    return g.step("DequantizeLinear", inputs, {{"axis", Attribute::of_int(axis)}});
  Value x = g.step("DequantizeLinear", {inputs[0], g.number(1)});
  if (call.has(operand.zero)) x = g.step("Sub", {x, g.cast(inputs[2], DType::f32)});
  return g.step("Mul", {x, inputs[1]});
}

Value quantized(Expansion& g, const Call& call, const Value& x, size_t scale, size_t like) {
  const Value factor = required(call, scale);
  if (call.inputs[scale].count() != 1) misfit({"Its result must have a single scale."});
  const DType type = call.inputs[call.has(scale + 1) ? scale + 1 : like].dtype();
  return g.step("QuantizeLinear", {x, factor, g.operand(scale + 1)},
                {{"output_dtype", Attribute::of_int(onnx_code_of(type))}});
}

Value coded_product(Expansion& g, const Call& call, const Value& x, const Coded& weights,
                    const char* op, const Value& bias, Attributes attributes) {
  Node plain{"", op, kNewestOpset, {x, ""}, {}, std::move(attributes)};
  if (!bias.empty()) plain.inputs.push_back(bias);
  const int64_t axis = plain.op == "Conv" || plain.integer("transB", 0) != 0 ? 0 : -1;
  const Node coded{"",           "",
                   kNewestOpset, coded_inputs(g, call, weights),
                   {},           {{"axis", Attribute::of_int(axis)}}};
  const Tensor& codes = call.inputs[weights.codes];
  if (codes.has_data() && stays_coded(codes.shape()) && has_list_at_most(call, weights) &&
      (plain.op == "Conv" || codes.rank() == 2)) {
    plain = with_coded_weights(std::move(plain), coded);
  } else {
    plain.inputs[1] = dequantized(g, call, weights, axis);
  }
  return g.step(plain.op.c_str(), plain.inputs, plain.attributes);
}

Operator quantizing(const char* name, int64_t first_opset, Arity arity, const char* attributes,
                    ExpansionRule rule) {
  Operator op = expanded(name, first_opset, arity, attributes, std::move(rule));
  op.quantizes = true;
  return op;
}

}  // namespace ferry::ops::quantized
