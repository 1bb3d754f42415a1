// Keras writes GELU as (0.5 * x) * erfc(-x * sqrt(0.5)). Erfc has no fast kernel, and Gelu does.
#include <cmath>

#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

// What is multiplied by that scalar to make `value`, or "".
std::string scaled_operand(const NodeSite& site, const std::string& value, double factor) {
  const Node* product = site.maker(value, "Mul");
  for (size_t side = 0; product != nullptr && side < 2; ++side) {
    const Tensor* weight = site.weight(product->inputs[side]);
    if (weight != nullptr && weight->rank() == 0 && is_float(weight->dtype()) &&
        std::fabs(weight->to_reals()[0] - factor) < 1e-7)
      return product->inputs[1 - side];
  }
  return "";
}

std::optional<Patch> recognize_gelu(const NodeSite& site) {
  const Node& node = site.call.node;
  for (const size_t side : {0, 1}) {
    const Node* tail = site.maker(node.inputs[side], "Erfc");
    if (tail == nullptr) continue;
    const Node* negation = site.maker(scaled_operand(site, tail->inputs[0], std::sqrt(0.5)), "Neg");
    if (negation != nullptr &&
        negation->inputs[0] == scaled_operand(site, node.inputs[1 - side], 0.5))
      return Patch{{{node.name, "Gelu", ops::kNewestOpset, negation->inputs, node.outputs, {}}}};
  }
  return std::nullopt;
}

}  // namespace

extern const Rewrite kRecognizeGelu{"recognize_gelu", "Made one layer of the steps of a GELU",
                                    "Mul", recognize_gelu};

}  // namespace ferry::passes
