// Dynamic quantisation writes a product as Cast(MatMulInteger(a, b)) * (a's scale * b's scale), and
// a convolution likewise. That is a product of floats whose inputs are rounded, which needs no pass
// over integers, and can take in the bias and activation that follow.
#include "passes/rewrites/quantizers.h"

namespace ferry::passes {
namespace {

// An operand of the integer product.
struct Factor {
  std::string codes;
  std::string scale;
  std::string zero;
};

// The floats from which DynamicQuantizeLinear made all three, or "".
std::string floats_behind(const NodeSite& site, const Factor& factor) {
  std::string source = dynamically_quantized(site, factor.codes, 0);
  const bool agree = source == dynamically_quantized(site, factor.scale, 1) &&
                     source == dynamically_quantized(site, factor.zero, 2);
  return agree ? source : "";
}

// Weights with one scale and one zero point, or for a matrix, one for each column.
bool is_weight(const NodeSite& site, const Factor& factor, bool is_matrix) {
  const Tensor* codes = site.weight(factor.codes);
  if (codes == nullptr || (is_matrix && codes->rank() != 2)) return false;
  const auto suits = [&](const Tensor* table) {
    return table != nullptr && table->rank() <= 1 &&
           (table->count() == 1 || (is_matrix && table->count() == codes->shape()[1]));
  };
  return suits(site.weight(factor.scale)) &&
         (factor.zero.empty() || suits(site.weight(factor.zero)));
}

std::optional<Patch> as_float_product(const NodeSite& site, const Node& product, const Factor& a,
                                      const Factor& b) {
  const Node& last = site.call.node;
  const bool is_matrix = ops::is_one_of(product, "MatMulInteger");
  const std::string left = floats_behind(site, a);
  const std::string right = is_matrix ? floats_behind(site, b) : "";
  if (left.empty() || (right.empty() && !is_weight(site, b, is_matrix))) return std::nullopt;
  if (is_matrix && right.empty()) {
    return Patch{{{last.name,
                   "com.microsoft.DynamicQuantizeMatMul",
                   1,
                   {left, b.codes, b.scale, b.zero},
                   last.outputs,
                   {}}}};
  }
  const std::vector<std::string> floats{site.unused_name(last.outputs[0] + "/left"),
                                        site.unused_name(last.outputs[0] + "/right")};
  const auto rounding = [](const std::string& from, const std::string& to) {
    return Node{to, "ferry.RoundDynamically", 1, {from}, {to}, {}};
  };
  return Patch{{rounding(left, floats[0]),
                is_matrix ? rounding(right, floats[1])
                          : Node{floats[1],
                                 "DequantizeLinear",
                                 product.opset,
                                 {b.codes, b.scale, b.zero},
                                 {floats[1]},
                                 {}},
                {last.name, is_matrix ? "MatMul" : "Conv", product.opset, floats, last.outputs,
                 product.attributes}}};
}

std::optional<Patch> join_dynamic_product(const NodeSite& site) {
  const std::vector<std::string>& factors = site.call.node.inputs;
  const size_t side = site.maker(factors[0], "Cast") != nullptr ? 0 : 1;
  const Node* cast = site.maker(factors[side], "Cast");
  const Node* scales = site.maker(factors[1 - side], "Mul");
  if (cast == nullptr || scales == nullptr || cast->integer("to") != onnx_code_of(DType::f32))
    return std::nullopt;
  const Node* product = site.maker(cast->inputs[0], "ConvInteger MatMulInteger");
  if (product == nullptr) return std::nullopt;
  std::vector<std::string> inputs = product->inputs;
  inputs.resize(4);
  for (const size_t own : {0, 1}) {
    if (auto patch = as_float_product(site, *product, {inputs[0], scales->inputs[own], inputs[2]},
                                      {inputs[1], scales->inputs[1 - own], inputs[3]}))
      return patch;
  }
  return std::nullopt;
}

}  // namespace

extern const Rewrite kJoinDynamicProduct{"join_dynamic_product",
                                         "Joined the steps of a dynamically quantised layer", "Mul",
                                         join_dynamic_product};

}  // namespace ferry::passes
