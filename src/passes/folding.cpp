#include "passes/folding.h"

#include <algorithm>

#include "core/strings.h"

namespace ferry::passes {

std::optional<ops::Outputs> fold(const ops::Call& call, const ops::Types& types) {
  const ops::Operator& op = ops::operator_of(call.node);
  if (op.kind == ops::Kind::views) return ops::Outputs{call.inputs[0].reshaped(types[0].shape)};
  if (const Tensor* stored = op.stored_output != nullptr ? op.stored_output(call.node) : nullptr)
    return ops::Outputs{*stored};

  int64_t allowed = 1 << 16;
  for (const Tensor& input : call.inputs) allowed += input.has_data() ? input.count() : 0;
  ops::Outputs outputs;
  for (const TensorType& type : types) {
    if (op.kind != ops::Kind::describes && element_count(type.shape) > allowed) return std::nullopt;
    outputs.emplace_back(type.dtype, type.shape);
  }
  ops::evaluate(call, types, outputs);
  for (Tensor& output : outputs) {
    if (output.dtype() == DType::string) output = holding_texts(output);
  }
  return outputs;
}

}  // namespace ferry::passes
