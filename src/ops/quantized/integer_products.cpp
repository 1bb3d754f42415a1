// Products and convolutions of codes, as ferry's own layers with coded weights.
#include "core/strided.h"
#include "ops/quantized/coded.h"
#include "ops/quantized/coding.h"
#include "ops/quantized/families.h"

namespace ferry::ops::quantized {
namespace {

using Values = Expansion::Values;

void require_bytes(const Call& call, size_t codes, size_t zero) {
  const DType type = call.inputs[codes].dtype();
  if (!is_byte(type))
    misfit({"Input ", codes + 1, " must be int8 or uint8, not ", name_of(type), "."});
  if (call.has(zero) && call.inputs[zero].dtype() != type)
    misfit({"Input ", zero + 1, " must be ", name_of(type), ", as its codes are."});
}

Values exact_product(const Call& call, Expansion& g, const char* op, int64_t input_axis,
                     int64_t weight_axis) {
  require_bytes(call, 0, 2);
  require_bytes(call, 1, 3);
  const Coded input{0, Coded::kNone, 2};
  const Value one = g.number(1);
  Values inputs{g.operand(0), g.operand(1), "", one, g.operand(3), one, g.operand(2)};
  if (!has_one_coding(call, input)) {
    inputs[0] = dequantized(g, call, input, input_axis);
    inputs[6] = "";
  }
  if (call.has(3) && call.inputs[3].rank() > 1) {
    inputs[1] = dequantized(g, call, {1, Coded::kNone, 3});
    inputs[4] = "";
  }
  Attributes attributes = call.node.attributes;
  attributes["coded_axis"] = Attribute::of_int(weight_axis);
  return {g.step(op, inputs, attributes)};
}

Values expand_matmul_integer(const Call& call, Expansion& g) {
  return exact_product(call, g, "ferry.ExactMatMul", kRowAxis, -1);
}

Values expand_conv_integer(const Call& call, Expansion& g) {
  return exact_product(call, g, "ferry.ExactConv", 1, 0);
}

Values expand_qlinear_matmul(const Call& call, Expansion& g) {
  const Value y = coded_product(g, call, {{0, 1, 2}, {3, 4, 5}});
  if (call.inputs[6].count() == 1) return {quantized(g, call, y, 6)};
  return {g.step("QuantizeLinear", {y, g.operand(6), g.operand(7)},
                 {{"axis", Attribute::of_int(kRowAxis)}})};
}

// A bias is in units of the product of both operands' scales.
Value bias_at(const Call& call, Expansion& g, size_t input) {
  if (!call.has(input)) return "";
  const Value unit = g.step("Mul", {g.operand(1), g.operand(4)});
  return g.step("Mul", {g.cast(g.operand(input), DType::f32), unit});
}

Values expand_qlinear_conv(const Call& call, Expansion& g) {
  const Value y = coded_product(
      g, call, {{0, 1, 2}, {3, 4, 5}, "Conv", bias_at(call, g, 8), call.node.attributes});
  return {quantized(g, call, y, 6)};
}

Values expand_qgemm(const Call& call, Expansion& g) {
  Attributes attributes = call.node.attributes;
  attributes["beta"] = Attribute::of_real(call.node.real("alpha", 1));
  const Value y =
      coded_product(g, call, {{0, 1, 2}, {3, 4, 5}, "Gemm", bias_at(call, g, 6), attributes});
  return {call.has(7) ? quantized(g, call, y, 7) : y};
}

Value plus_input(const Call& call, Expansion& g, const Value& y, size_t bias) {
  return call.has(bias) ? g.step("Add", {y, g.operand(bias)}) : y;
}

Values expand_dynamic_matmul(const Call& call, Expansion& g) {
  CodedLayer layer{{0}, {1, 2, 3}};
  layer.rounds = true;
  return {plus_input(call, g, coded_product(g, call, layer), 4)};
}

Values expand_matmul_to_float(const Call& call, Expansion& g) {
  return {plus_input(call, g, coded_product(g, call, {{0, 2, 4}, {1, 3, 5}}), 6)};
}

// From codes of [directions, inputs, gates] to the floats of [directions, gates, inputs].
Value recurrent_weights(const Call& call, Expansion& g, size_t input, size_t scale) {
  const Tensor& codes = call.constant(input);
  if (codes.rank() != 3) misfit({"Its weights must have three axes."});
  const Shape& shape = codes.shape();
  const auto spread = [&](const Tensor& table) {
    if (table.rank() < 2) return Spread(table, shape, 0, 0);
    return Spread(table.reshaped({shape[0], 1, shape[2]}), shape, 1, shape[1]);
  };
  const Tensor floats =
      Coding(codes, spread(call.constant(scale)), spread(call.constant(scale + 1)))
          .decoded(DType::f32);
  Tensor turned(DType::f32, {shape[0], shape[2], shape[1]});
  gather_strided(floats.data(), {shape[1] * shape[2], 1, shape[2]}, turned.data(), turned.shape(),
                 sizeof(float));
  return g.constant(std::move(turned));
}

// The state is not rounded at each step, as ONNX Runtime's is, which only leaves out some noise.
Values expand_dynamic_lstm(const Call& call, Expansion& g) {
  Values inputs{g.step("ferry.RoundDynamically", {g.operand(0)}), recurrent_weights(call, g, 1, 8),
                recurrent_weights(call, g, 2, 10)};
  for (size_t i = 3; i < 8; ++i) inputs.push_back(g.operand(i));
  return g.step_with_outputs(call.node.outputs.size(), "LSTM", inputs, call.node.attributes);
}

bool is_dense_layer(const Node& node) { return node.integer("transA", 0) == 0; }

}  // namespace

void declare_integer_products(Table& table) {
  constexpr const char* kWindow = "auto_pad dilations group kernel_shape pads strides";
  table.push_back(expanded("ConvInteger", 10, {2, 4}, kWindow, expand_conv_integer));
  table.push_back(quantizing("QLinearConv", 10, {8, 9}, kWindow, expand_qlinear_conv));
  table.push_back(quantizing("com.microsoft.DynamicQuantizeLSTM", 1, {3, 12, 3},
                             "activation_alpha activation_beta activations clip direction "
                             "hidden_size input_forget",
                             expand_dynamic_lstm));
  for (Operator op :
       {expanded("MatMulInteger", 10, {2, 4}, "", expand_matmul_integer),
        quantizing("QLinearMatMul", 10, {8, 8}, "", expand_qlinear_matmul),
        quantizing("com.microsoft.QGemm", 1, {5, 9}, "alpha transA transB", expand_qgemm),
        quantizing("com.microsoft.DynamicQuantizeMatMul", 1, {3, 5}, "", expand_dynamic_matmul),
        expanded("com.microsoft.MatMulIntegerToFloat", 1, {4, 7}, "", expand_matmul_to_float)}) {
    op.is_dense = is_dense_layer;
    table.push_back(std::move(op));
  }
}

}  // namespace ferry::ops::quantized
