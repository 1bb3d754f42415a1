// ONNX Runtime's GroupQueryAttention. Its cache may be longer than what it holds, and each example
// fills a part of its own length.
#include <algorithm>

#include "ops/composite/heads.h"

namespace ferry::ops::composite {
namespace {

enum GroupedInput : size_t {
  kPastKeys = 3,
  kPastValues,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kScoreBias,
  kSinks,
  kKeyScales,
  kValueScales,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths,
};

std::vector<Heads> grouped_heads(const Call& call, Expansion& e) {
  const int64_t shared = call.node.integer("kv_num_heads");
  const Ints counts{call.node.integer("num_heads"), shared, shared};
  const Shape& shape = e.shape_of(0, 3);
  std::vector<Heads> heads;
  if (call.has(1)) {
    for (size_t i = 0; i < 3; ++i) heads.push_back(input_heads(call, e, i, counts[i]));
    if (heads[1].length != shape[1]) misfit({"It needs a key for each query."});
    return heads;
  }
  if (std::min(counts[0], shared) < 1 || std::max(counts[0], shared) > shape[2])
    misfit({"Its heads do not suit shape ", format_shape(shape), "."});
  const Heads all = input_heads(call, e, 0, counts[0] + 2 * shared);
  for (const Value& part : e.parts(all.value, 1, counts))
    heads.push_back({part, all.batch, counts[heads.size()], all.length, all.width});
  return heads;
}

// The cache with `x` written at each example's start, and zeros after that.
Heads cached(const Call& call, Expansion& e, size_t past, const Heads& x, const Value& starts,
             int64_t length) {
  Heads cache{"", x.batch, x.count, length, x.width};
  if (starts.empty()) return cache.holding(e.padded(x.value, 2, 0, length - x.length));
  const Value room = e.padded(e.operand(past), 2, 0, length - e.shape_of(past, 4)[2]);
  const Value is_past =
      e.step("Less", {query_positions(e, cache, ""), per_example(e, starts, x.batch)});
  call.require_float(past);
  return cache.holding(
      e.step("TensorScatter", {e.step("Where", {is_past, room, e.number(0)}), x.value, starts}));
}

// A sink is one more score in each softmax, whose share goes to no value.
Value weights_beside_sinks(const Call& call, Expansion& e, const Value& scores, const Heads& q,
                           const Heads& k) {
  if (!call.has(kSinks) && call.node.integer("smooth_softmax", 0) != 1)
    return e.step("Softmax", {scores});
  const Value sinks = call.has(kSinks) ? e.shaped(e.operand(kSinks), {q.count, 1, 1}) : e.number(0);
  const Value column = e.step("Expand", {sinks, e.integers({q.batch, q.count, q.length, 1})});
  return e.slice(e.step("Softmax", {e.concat({scores, column}, 3)}), 3, 0, k.length);
}

void normalize_and_rotate(const Call& call, Expansion& e, const Value& starts,
                          std::vector<Heads>& heads) {
  const Node& node = call.node;
  for (size_t i = 0; i < 2 && call.has(kQueryNorm + i); ++i) {
    const double epsilon = node.real(i == 0 ? "q_norm_epsilon" : "k_norm_epsilon",
                                     node.real("qk_norm_epsilon", 1e-6F));
    heads[i].value = e.step("RMSNormalization", {heads[i].value, e.operand(kQueryNorm + i)},
                            {{"epsilon", Attribute::of_real(epsilon)}});
  }
  if (node.integer("do_rotary", 0) == 0) return;
  const Heads& q = heads[0];
  Value positions = e.shaped(e.counting(q.length, DType::i64), {1, q.length});
  if (call.has(kPositions)) {
    positions = e.shaped(e.operand(kPositions), {q.batch, q.length});
  } else if (!starts.empty()) {
    positions = e.plus(positions, e.shaped(starts, {q.batch, 1}));
  }
  const Rotation rotation =
      rotation_at(e, kCosines, positions, node.integer("rotary_interleaved", 0) != 0);
  for (const size_t i : {0, 1}) heads[i] = rotated(e, heads[i], rotation);
}

Values expand_grouped_attention(const Call& call, Expansion& e) {
  std::vector<Heads> heads = grouped_heads(call, e);
  const Heads& q = heads[0];
  const Ints total = call.constant(kTotalLength).to_ints();
  if (total.size() != 1 || total[0] < q.length || !call.has(kLastPositions))
    misfit({"Its lengths do not suit ", q.length, " queries."});
  const Value last = e.shaped(e.cast(e.operand(kLastPositions), DType::i64), {q.batch});
  // A first prompt starts at 0, however much of it is padding.
  const Value starts = total[0] == q.length ? "" : e.step("Sub", {last, e.integer(q.length - 1)});
  normalize_and_rotate(call, e, starts, heads);

  const int64_t length = std::max(total[0], call.has(kPastKeys) ? e.shape_of(kPastKeys, 4)[2] : 0);
  const Heads k = cached(call, e, kPastKeys, heads[1], starts, length);
  const Heads v = cached(call, e, kPastValues, heads[2], starts, length);
  const int64_t window = call.node.integer("local_window_size", -1);
  const Value offset = starts.empty() ? "" : per_example(e, starts, q.batch);
  Value mask = call.node.integer("causal", 1) != 0
                   ? window_mask(e, q, k, offset, window > 0 ? window - 1 : -1, 0)
                   : mask_unless(e, e.step("LessOrEqual",
                                           {key_positions(e, k), per_example(e, last, q.batch)}));
  if (call.has(kScoreBias)) {
    Shape shape = e.shape_of(kScoreBias, 4);
    mask = e.plus(mask, e.padded(e.operand(kScoreBias), 3, 0, length - shape[3]));
    shape[3] = length;
    require_score_shape(shape, q, k);
  }
  const Value scores =
      soft_capped(e, scores_of(e, q, k, call.node.real("scale", 0)), call.node.real("softcap", 0));
  const Value weights = weights_beside_sinks(call, e, e.plus(scores, mask), q, k);
  return {merged(e, attended(e, weights, q, k, v)), k.value, v.value};
}

std::string grouped_limitation(const Node& node) {
  if (lists_input(node, kKeyScales) || lists_input(node, kValueScales)) return "a quantised cache";
  if (lists_input(node, kQueryLengths)) return "lengths of queries";
  return node.integer("sliding_window_cache", 0) != 0 ? "a sliding cache" : "";
}

}  // namespace

void declare_grouped_attention(Table& table) {
  table.push_back(expanded(
      "com.microsoft.GroupQueryAttention", 1, {1, kQueryLengths + 1, 3},
      "causal do_rotary k_norm_epsilon kv_num_heads local_window_size num_heads q_norm_epsilon "
      "qk_norm_epsilon qk_output rotary_interleaved scale sliding_window_cache smooth_softmax "
      "softcap",
      expand_grouped_attention));
  table.back().limitation = grouped_limitation;
}

}  // namespace ferry::ops::composite
