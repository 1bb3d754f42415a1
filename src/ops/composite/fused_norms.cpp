// ONNX Runtime's normalisations, with the sums and look-ups that it joins to them.
#include "ops/composite/families.h"

namespace ferry::ops::composite {
namespace {

Attributes fused_epsilon(const Call& call) {
  return {{"epsilon", Attribute::of_real(call.node.real("epsilon", 1e-12F))}};
}

// Their second and third outputs serve only training.
Values expand_skip_norm(const Call& call, Expansion& e) {
  const Value sum = e.plus(e.plus(e.operand(0), e.operand(4)), e.operand(1));
  return {e.step("LayerNormalization", {sum, e.operand(2), e.operand(3)}, fused_epsilon(call)), "",
          "", sum};
}

Values expand_skip_rms_norm(const Call& call, Expansion& e) {
  const Value sum = e.plus(e.plus(e.operand(0), e.operand(3)), e.operand(1));
  return {e.step("RMSNormalization", {sum, e.operand(2)}, fused_epsilon(call)), "", "", sum};
}

Values expand_rms_norm(const Call& call, Expansion& e) {
  return {e.step("RMSNormalization", call.node.inputs, call.node.attributes)};
}

// The second output is the number of tokens in each example that are not padding.
Values expand_embedding_norm(const Call& call, Expansion& e) {
  const Shape& tokens = e.shape_of(0, 2);
  const Value positions = call.has(8) ? e.operand(8) : e.counting(tokens[1], DType::i64);
  Value sum = e.plus(e.step("Gather", {e.operand(2), e.operand(0)}),
                     e.step("Gather", {e.operand(3), positions}));
  if (call.has(1)) sum = e.plus(sum, e.step("Gather", {e.operand(4), e.operand(1)}));
  const Value is_real =
      call.has(7) ? e.step("Equal", {e.operand(7), e.integer(1)}) : e.zeros(tokens, DType::boolean);
  return {e.step("LayerNormalization", {sum, e.operand(5), e.operand(6)}, fused_epsilon(call)),
          e.reduce("ReduceSum", e.cast(is_real, DType::i32), {1}, false), sum};
}

}  // namespace

void declare_fused_norms(Table& table) {
  table.push_back(expanded("com.microsoft.EmbedLayerNormalization", 1, {1, 9, 3},
                           "epsilon mask_index_type", expand_embedding_norm));
  table.push_back(
      expanded("com.microsoft.SkipLayerNormalization", 1, {3, 5, 4}, "epsilon", expand_skip_norm));
  table.push_back(expanded("com.microsoft.SkipSimplifiedLayerNormalization", 1, {3, 4, 4},
                           "epsilon", expand_skip_rms_norm));
  // It is not in the standard, but is written in the standard's domain.
  table.push_back(expanded("SimplifiedLayerNormalization", 1, {2, 2, 2}, "axis epsilon stash_type",
                           expand_rms_norm));
}

}  // namespace ferry::ops::composite
