#include "passes/folding.h"

#include <algorithm>

namespace ferry::passes {

std::optional<ops::Outputs> fold(const ops::Call& call, const ops::Types& types) {
  const ops::Kind kind = ops::operator_of(call.node).kind;
  if (kind == ops::Kind::views) return ops::Outputs{call.inputs[0].reshaped(types[0].shape)};
  if (call.node.op == "Constant" && call.node.has("value")) {
    return ops::Outputs{call.node.attribute("value", Attribute::Type::tensor).tensor};
  }

  int64_t allowed = 1 << 16;
  for (const Tensor& input : call.inputs) allowed += input.has_data() ? input.count() : 0;
  ops::Outputs outputs;
  for (const TensorType& type : types) {
    if (kind != ops::Kind::describes && element_count(type.shape) > allowed) return std::nullopt;
    outputs.emplace_back(type.dtype, type.shape);
  }
  ops::evaluate(call, types, outputs);
  return outputs;
}

}  // namespace ferry::passes
