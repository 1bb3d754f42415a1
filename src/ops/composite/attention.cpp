// The standard's attention with a softmax.
#include "ops/composite/heads.h"

namespace ferry::ops::composite {
namespace {

// A mask that is too short hides the keys past its end.
Value given_mask(const Call& call, Expansion& e, const Heads& q, const Heads& k) {
  if (!call.has(3)) return "";
  Value mask = e.operand(3);
  if (call.inputs[3].dtype() == DType::boolean) {
    mask = mask_unless(e, mask);
  } else if (!is_float(call.inputs[3].dtype())) {
    mask = e.cast(mask, DType::f32);
  }
  Shape shape = call.shape(3);
  const bool stretches = shape.empty() || (shape.back() == 1 && call.node.opset < 24);
  if (!stretches && shape.back() < k.length) {
    mask = e.padded(mask, -1, 0, k.length - shape.back(), e.number(-HUGE_VAL));
    shape.back() = k.length;
  }
  require_score_shape(shape, q, k);
  return mask;
}

// Whether each query may see some key, as a column.
Value sees_any_key(Expansion& e, const Value& mask) {
  const Value is_hidden = e.step("Equal", {mask, e.number(-HUGE_VAL)});
  const Value seen = e.reduce("ReduceSum", e.step("Where", {is_hidden, e.number(0), e.number(1)}));
  return e.step("Greater", {seen, e.number(0)});
}

double stated_scale(const Node& node) {
  // To scores_of(), 0 is the default. This gives the same scores as 0 would.
  return node.real("scale", 1) == 0 ? 1e-300 : node.real("scale", 0);
}

Values expand_attention(const Call& call, Expansion& e) {
  const Node& node = call.node;
  const Heads q = input_heads(call, e, 0, node.integer("q_num_heads", 0));
  Heads k = input_heads(call, e, 1, node.integer("kv_num_heads", 0));
  Heads v = input_heads(call, e, 2, node.integer("kv_num_heads", 0));
  Value offset;  // how many keys come before the first query
  Value mask;
  if (call.has(4) || call.has(5)) {
    const Heads past = input_heads(call, e, 4, k.count);
    k = appended(e, past, k);
    v = appended(e, input_heads(call, e, 5, v.count), v);
    offset = e.real(static_cast<double>(past.length));
  }
  if (call.has(6)) {
    const Value lengths = per_example(e, e.operand(6), q.batch);
    mask = mask_unless(e, e.step("Less", {key_positions(e, k), lengths}));
    if (offset.empty()) offset = e.step("Sub", {lengths, e.real(static_cast<double>(q.length))});
  }
  const int64_t before = node.integer("left_window_size", -1);
  const int64_t after =
      node.integer("is_causal", 0) != 0 ? 0 : node.integer("right_window_size", -1);
  mask = both_masks(e, mask, given_mask(call, e, q, k));
  const bool may_hide_all = !mask.empty() || before >= 0;
  mask = both_masks(e, mask, window_mask(e, q, k, offset, before, after));

  Values stages{scores_of(e, q, k, stated_scale(node))};
  stages.push_back(soft_capped(e, stages.back(), node.real("softcap", 0)));
  stages.push_back(e.plus(stages.back(), mask));
  stages.push_back(e.step("Softmax", {stages.back()}));
  Heads y = attended(e, stages.back(), q, k, v);
  if (may_hide_all) {
    // Such a query gives zeros, where its softmax has no answer.
    const Value sees = sees_any_key(e, e.step("Expand", {mask, e.integers({1, 1})}));
    for (Value* x : {&y.value, &stages.back()}) *x = e.step("Where", {sees, *x, e.number(0)});
  }
  return {call.inputs[0].rank() == 3 ? merged(e, y) : y.value, k.value, v.value,
          stages[node.integer("qk_matmul_output_mode", 0)]};
}

std::string attention_limitation(const Node& node) {
  const int64_t mode = node.integer("qk_matmul_output_mode", 0);
  return mode >= 0 && mode <= 3 ? "" : cat({"the qk_matmul_output_mode ", mode});
}

// The graph in that attribute, if any, is run on `x` as a branch that is always taken.
Value modified(const Call& call, Expansion& e, const char* attribute, const Value& x) {
  if (!call.node.has(attribute)) return x;
  Graph body = *call.node.attribute(attribute, Attribute::Type::graph).graph;
  if (body.inputs.size() != 1 || body.outputs.size() != 1)
    fail(ErrorKind::format, {"Its ", attribute, " must have one input and one output."});
  for (const auto& weight : body.weights) e.reserve(weight.first);
  const Value fed = e.step("Identity", {x});
  body.nodes.insert(body.nodes.begin(),
                    {fed, "Identity", kNewestOpset, {fed}, {body.inputs[0].name}, {}});
  body.inputs.clear();
  const Attribute branch = Attribute::of_graph(std::move(body));
  return e.step("If", {e.number(1, DType::boolean)},
                {{"then_branch", branch}, {"else_branch", branch}});
}

Values expand_flex_attention(const Call& call, Expansion& e) {
  const Heads q = input_heads(call, e, 0, 0);
  const Heads k = input_heads(call, e, 1, 0);
  const Value scores = modified(call, e, "score_mod", scores_of(e, q, k, stated_scale(call.node)));
  const Value weights = modified(call, e, "prob_mod", e.step("Softmax", {scores}));
  return {attended(e, weights, q, k, input_heads(call, e, 2, 0)).value};
}

}  // namespace

void declare_attention(Table& table) {
  table.push_back(
      expanded("Attention", 23, {3, 7, 4},
               "is_causal kv_num_heads left_window_size q_num_heads "
               "qk_matmul_output_mode right_window_size scale softcap softmax_precision",
               expand_attention));
  table.back().limitation = attention_limitation;
  table.push_back(expanded("ai.onnx.preview.FlexAttention", 1, {3, 3},
                           "prob_mod scale score_mod softmax_precision", expand_flex_attention));
}

}  // namespace ferry::ops::composite
