// ONNX Runtime's products and convolutions with an activation, and its forms of GELU. The fast path
// fuses them again.
#include <algorithm>

#include "ops/composite/families.h"

namespace ferry::ops::composite {
namespace {

Value gelu_of(Expansion& e, const Value& x, const char* approximation) {
  return e.step("Gelu", {x}, {{"approximate", Attribute::of_string(approximation)}});
}

Values expand_quick_gelu(const Call& call, Expansion& e) {
  return {e.step("Swish", {e.operand(0)},
                 {{"alpha", Attribute::of_real(call.node.real("alpha", 1.702F))}})};
}

Values expand_split_gelu(const Call& /*call*/, Expansion& e) {
  const Values halves =
      e.parts(e.plus(e.operand(0), e.operand(1)), 2, Ints(2, e.shape_of(0, 3)[2] / 2));
  return {e.step("Mul", {halves[0], gelu_of(e, halves[1], "none")})};
}

// The node's settings that belong to its activation go to `activation`, without their prefix.
Attributes settings_apart(const Node& node, Attributes& activation) {
  constexpr std::string_view kPrefix = "activation_";
  Attributes own;
  for (const auto& [name, value] : node.attributes) {
    if (starts_with(name, kPrefix)) {
      activation.emplace(name.substr(kPrefix.size()), value);
    } else if (name != "activation") {
      own.emplace(name, value);
    }
  }
  return own;
}

Values expand_fused_gemm(const Call& call, Expansion& e) {
  Attributes activation;
  e.shape_of(0, 2);
  const Value y = e.step("Gemm", call.node.inputs, settings_apart(call.node, activation));
  return {e.step(call.node.string("activation", "Identity").c_str(), {y}, activation)};
}

Values expand_fused_convolution(const Call& call, Expansion& e) {
  Attributes unused;
  const Value sums =
      e.step("Conv", {e.operand(0), e.operand(1), e.operand(2)}, settings_apart(call.node, unused));
  const std::string activation = call.node.string("activation", "Identity");
  const std::vector<double> numbers = call.node.reals("activation_params");
  Values inputs{e.plus(sums, e.operand(3))};
  Attributes settings;
  for (size_t i = 0; i < numbers.size() && activation != "HardSwish"; ++i) {
    if (activation == "Clip") {
      inputs.push_back(e.number(numbers[i]));
    } else {
      settings.emplace(i == 0 ? "alpha" : "beta", Attribute::of_real(numbers[i]));
    }
  }
  return {e.step(activation.c_str(), inputs, settings)};
}

std::string activation_limitation(const Node& node) {
  return unknown_choice(node, "activation",
                        "Identity Clip Elu HardSigmoid HardSwish LeakyRelu Relu Selu Sigmoid "
                        "Softplus Softsign Tanh ThresholdedRelu");
}

// A transposed batch has the matrices' rows on its first axis.
Value oriented(const Call& call, Expansion& e, size_t input) {
  const Ints plain = first_axes(call.shape(input).size());
  const auto is_set = [&](const char* setting) {
    return plain.size() > 1 && call.node.integer(cat({setting, input == 0 ? "A" : "B"}), 0) != 0;
  };
  Ints order = plain;
  if (is_set("transBatch")) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (is_set("trans")) std::swap(order.back(), order.end()[-2]);
  return order == plain ? e.operand(input) : e.transpose(e.operand(input), order);
}

Values expand_fused_product(const Call& call, Expansion& e) {
  const Value left = oriented(call, e, 0);
  // Gemm reads a transposed weight where it lies.
  const Value product =
      call.inputs[1].rank() == 2 && call.node.integer("transB", 0) != 0
          ? e.step("Gemm", {left, e.operand(1)}, {{"transB", Attribute::of_int(1)}})
          : e.step("MatMul", {left, oriented(call, e, 1)});
  return {e.scaled(product, call.node.real("alpha", 1))};
}

// It helps to find shapes, and the last dense layer, as the plain operator does.
Operator fused_form(const Table& table, std::string_view plain, Operator op) {
  const auto found = std::find_if(table.begin(), table.end(),
                                  [&](const Operator& other) { return other.name == plain; });
  op.implied_input = found->implied_input;
  op.is_dense = found->is_dense;
  op.limitation = activation_limitation;
  return op;
}

}  // namespace

void declare_fused_layers(Table& table) {
  const auto declare = [&](const char* name, Arity arity, Values (*rule)(const Call&, Expansion&)) {
    table.push_back(expanded(name, 1, arity, "", rule));
  };
  const auto exact_gelu = [](const Call&, Expansion& e) {
    return Values{gelu_of(e, e.plus(e.operand(0), e.operand(1)), "none")};
  };
  declare("com.microsoft.Gelu", {1, 1}, exact_gelu);
  declare("com.microsoft.BiasGelu", {2, 2}, exact_gelu);
  declare("com.microsoft.FastGelu", {1, 2}, [](const Call&, Expansion& e) {
    return Values{gelu_of(e, e.plus(e.operand(0), e.operand(1)), "tanh")};
  });
  declare("com.microsoft.GemmFastGelu", {2, 3}, [](const Call&, Expansion& e) {
    const Value product = e.step("MatMul", {e.operand(0), e.operand(1)});
    return Values{gelu_of(e, e.plus(product, e.operand(2)), "tanh")};
  });
  declare("com.microsoft.BiasSplitGelu", {2, 2}, expand_split_gelu);
  declare("com.microsoft.BiasAdd", {3, 3}, [](const Call&, Expansion& e) {
    return Values{e.plus(e.plus(e.operand(0), e.operand(1)), e.operand(2))};
  });
  table.push_back(expanded("com.microsoft.QuickGelu", 1, {1, 1}, "alpha", expand_quick_gelu));
  table.push_back(fused_form(
      table, "Conv",
      expanded("com.microsoft.FusedConv", 1, {2, 4},
               "activation activation_params auto_pad dilations group kernel_shape pads strides",
               expand_fused_convolution)));
  table.push_back(fused_form(
      table, "Gemm",
      expanded(
          "com.microsoft.FusedGemm", 1, {2, 3},
          "activation activation_alpha activation_beta activation_gamma alpha beta transA transB",
          expand_fused_gemm)));
  for (const char* name : {"com.microsoft.FusedMatMul", "com.microsoft.TransposeMatMul"}) {
    table.push_back(
        fused_form(table, "MatMul",
                   expanded(name, 1, {2, 2}, "alpha transA transB transBatchA transBatchB",
                            expand_fused_product)));
  }
}

}  // namespace ferry::ops::composite
