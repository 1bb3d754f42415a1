#include "ops/quantized/coded.h"

#include "ops/quantized/integer_layers.h"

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

bool has_one_coding(const Call& call, const Coded& operand) {
  const DType type = call.inputs[operand.codes].dtype();
  const auto is_single = [&](size_t i) { return !call.has(i) || call.inputs[i].count() == 1; };
  return is_byte(type) && is_single(operand.scale) && is_single(operand.zero) &&
         (!call.has(operand.zero) || call.inputs[operand.zero].dtype() == type);
}

Value coded_product(Expansion& g, const Call& call, const CodedLayer& layer) {
  const Coded& weights = layer.weights;
  Node node{"", layer.op, kNewestOpset, {g.operand(layer.input.codes), ""}, {}, layer.attributes};
  if (!layer.bias.empty()) node.inputs.push_back(layer.bias);
  const bool is_convolution = node.op == "Conv";
  const int64_t axis = is_convolution || node.integer("transB", 0) != 0 ? 0 : -1;
  const Node coded{"",           "",
                   kNewestOpset, coded_inputs(g, call, weights),
                   {},           {{"axis", Attribute::of_int(axis)}}};
  const Tensor& codes = call.inputs[weights.codes];
  bool takes_bytes = false;
  if (codes.has_data() && stays_coded(codes.shape()) && has_list_at_most(call, weights) &&
      (is_convolution || codes.rank() == 2)) {
    node = with_coded_weights(std::move(node), coded);
    const Tensor zero = call.has(weights.zero) ? call.inputs[weights.zero] : Tensor();
    takes_bytes = suits_integers({node, {{}, codes, {}, call.inputs[weights.scale], zero}});
  } else {
    node.inputs[1] = dequantized(g, call, weights, axis);
  }
  if (layer.rounds && takes_bytes) {
    node = with_rounded_input(std::move(node), false);
  } else if (layer.rounds) {
    node.inputs[0] = g.step("ferry.RoundDynamically", {node.inputs[0]});
  } else if (takes_bytes && has_one_coding(call, layer.input)) {
    node = with_coded_input(std::move(node), coded_inputs(g, call, layer.input));
  } else {
    node.inputs[0] = dequantized(g, call, layer.input, ends_with(node.op, "MatMul") ? kRowAxis : 1);
  }
  return g.step(node.op.c_str(), node.inputs, node.attributes);
}

Operator quantizing(const char* name, int64_t first_opset, Arity arity, const char* attributes,
                    ExpansionRule rule) {
  Operator op = expanded(name, first_opset, arity, attributes, std::move(rule));
  op.quantizes = true;
  return op;
}

}  // namespace ferry::ops::quantized
