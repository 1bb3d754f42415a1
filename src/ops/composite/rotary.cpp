// Rotary position embeddings.
#include "ops/broadcast.h"
#include "ops/composite/heads.h"

namespace ferry::ops::composite {
namespace {

Values rotate_input(const Call& call, Expansion& e, const Heads& x, const Rotation& rotation) {
  const int64_t stated = call.node.integer("rotary_embedding_dim", 0);
  if (2 * rotation.angles != (stated > 0 ? stated : x.width))
    misfit({"Its tables have ", rotation.angles, " angles, which is not half of what it turns."});
  const Heads y = rotated(e, x, rotation);
  return {call.inputs[0].rank() == 3 ? merged(e, y) : y.value};
}

Values expand_rotary(const Call& call, Expansion& e) {
  const Heads x = input_heads(call, e, 0, call.node.integer("num_heads", 0));
  const bool is_interleaved = call.node.integer("interleaved", 0) != 0;
  if (call.has(3)) {
    require_broadcast(e.shape_of(3, 2), {x.batch, x.length});
    return rotate_input(call, e, x, rotation_at(e, 1, e.operand(3), is_interleaved));
  }
  const int64_t angles = e.shape_of(1, 3)[2];
  for (const size_t i : {1, 2}) require_broadcast(e.shape_of(i, 3), {x.batch, x.length, angles});
  return rotate_input(call, e, x, {e.operand(1), e.operand(2), angles, is_interleaved});
}

// The positions come second, and a single one is that of the first token.
Values expand_fused_rotary(const Call& call, Expansion& e) {
  const int64_t angles = e.shape_of(2, 2)[1];
  int64_t count = call.node.integer("num_heads", 0);
  if (count == 0 && angles > 0)
    count = size_between(call.shape(0), 2, call.shape(0).size()) / (2 * angles);
  const Heads x = input_heads(call, e, 0, count);
  Value positions = e.operand(1);
  if (call.inputs[1].rank() < 2) {
    positions = e.plus(e.counting(x.length, DType::i64), e.shaped(positions, {1, 1}));
  } else {
    require_broadcast(call.shape(1), {x.batch, x.length});
  }
  return rotate_input(call, e, x,
                      rotation_at(e, 2, positions, call.node.integer("interleaved", 0) != 0));
}

std::string fused_rotary_limitation(const Node& node) {
  if (node.integer("is_packed_batching", 0) != 0) return "packed batches";
  return node.real("scale", 1) != 1 ? "a scale" : "";
}

}  // namespace

void declare_rotary(Table& table) {
  table.push_back(expanded("RotaryEmbedding", 23, {3, 4},
                           "interleaved num_heads rotary_embedding_dim", expand_rotary));
  table.push_back(expanded("com.microsoft.RotaryEmbedding", 1, {4, 4},
                           "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
                           expand_fused_rotary));
  table.back().limitation = fused_rotary_limitation;
}

}  // namespace ferry::ops::composite
