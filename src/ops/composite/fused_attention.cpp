// ONNX Runtime's Attention, which also projects its input, and its MultiHeadAttention.
#include <cfloat>

#include "ops/composite/heads.h"
#include "ops/quantized/coded.h"

namespace ferry::ops::composite {
namespace {

// The input has 0 for each key that is padding; or each example's length; or all their ends, and
// then their starts.
Value padding_mask(const Call& call, Expansion& e, size_t input, const Heads& q, const Heads& k) {
  if (!call.has(input)) return "";
  call.require_integer(input);
  const double penalty = call.node.real("mask_filter_value", -10000);
  const Value given = e.operand(input);
  Shape shape = call.shape(input);
  if (shape.size() == 2 || shape.size() == 3) {
    shape.insert(shape.begin() + 1, 4 - shape.size(), 1);
    require_score_shape(shape, q, k);
    const Value flags = e.shaped(e.cast(given, DType::f32), shape);
    return mask_unless(e, e.step("Greater", {flags, e.number(0)}), penalty);
  }
  const auto beside = [&](const char* test, const Value& bounds) {
    return e.step(test, {key_positions(e, k), per_example(e, bounds, q.batch)});
  };
  if (shape == Shape{q.batch}) return mask_unless(e, beside("Less", given), penalty);
  if (shape != Shape{2 * q.batch})
    fail(ErrorKind::unsupported, {"ferry lacks it for a mask of shape ", format_shape(shape), "."});
  const Values bounds = e.parts(given, 0, {q.batch, q.batch});
  return mask_unless(
      e, e.step("And", {beside("Less", bounds[0]), beside("GreaterOrEqual", bounds[1])}), penalty);
}

// Which of a call's inputs are its mask of padding, and the bias for its scores.
struct Masks {
  size_t padding;
  size_t bias;
};

Value attend(const Call& call, Expansion& e, const Heads& q, const Heads& k, const Heads& v,
             int64_t past_length, Masks inputs) {
  Value mask = padding_mask(call, e, inputs.padding, q, k);
  if (call.node.integer("unidirectional", 0) != 0 && q.length > 1) {
    const Value queries = query_positions(e, q, e.real(static_cast<double>(past_length)));
    mask = e.step("Where", {e.step("LessOrEqual", {key_positions(e, k), queries}),
                            mask.empty() ? e.number(0) : mask, e.number(-FLT_MAX)});
  }
  if (call.has(inputs.bias)) require_score_shape(call.shape(inputs.bias), q, k);
  const Value scores = e.plus(scores_of(e, q, k, call.node.real("scale", 0)),
                              both_masks(e, mask, e.operand(inputs.bias)));
  return merged(e, attended(e, e.step("Softmax", {scores}), q, k, v));
}

// `projected` has the queries, keys and values side by side. The past is a stack of keys on values.
Values attend_to_self(const Call& call, Expansion& e, const Value& projected, size_t past,
                      Masks masks) {
  const Shape& shape = e.shape_of(0, 3);
  const int64_t columns = e.shape_of(1, 2)[1];
  const Ints sizes = call.node.integers("qkv_hidden_sizes", Ints(3, columns / 3));
  if (sizes.size() != 3) fail(ErrorKind::format, {"Its qkv_hidden_sizes must be three numbers."});
  const Values parts = e.parts(e.plus(projected, e.operand(2)), 2, sizes);
  Heads heads[3];
  for (size_t i = 0; i < 3; ++i) {
    element_count({shape[0], shape[1], sizes[i]});
    heads[i] =
        heads_of(e, parts[i], {shape[0], shape[1], sizes[i]}, call.node.integer("num_heads"));
  }
  Values present;
  for (const int64_t i : {0, 1}) {
    Heads& own = heads[1 + i];
    if (call.has(past)) {
      const Shape& stack = e.shape_of(past, 5);
      const Value cache = e.step("Gather", {e.operand(past), e.integer(i)});
      own = appended(e, heads_of(e, cache, {stack.begin() + 1, stack.end()}, own.count), own);
    }
    present.push_back(e.step("Unsqueeze", {own.value, e.integers({0})}));
  }
  return {attend(call, e, heads[0], heads[1], heads[2], heads[1].length - shape[1], masks),
          e.wants(1) ? e.concat(present, 0) : ""};
}

Values expand_projecting_attention(const Call& call, Expansion& e) {
  return attend_to_self(call, e, e.step("MatMul", {e.operand(0), e.operand(1)}), 4, {3, 5});
}

Values expand_quantized_attention(const Call& call, Expansion& e) {
  return attend_to_self(call, e, quantized::coded_product(e, call, {{0, 3, 6}, {1, 4, 7}}), 8,
                        {5, SIZE_MAX});
}

std::string projecting_limitation(const Node& node) {
  if (node.integer("past_present_share_buffer", 0) != 0) return "a shared buffer";
  return node.integer("do_rotary", 0) != 0 ? "rotary embeddings" : "";
}

// Queries, keys and values may come packed on the fourth of five axes.
Values expand_multi_head(const Call& call, Expansion& e) {
  const int64_t count = call.node.integer("num_heads");
  Heads heads[3];
  int64_t first_bias = 0;
  for (size_t i = 0, input = 0; i < 3; ++i) {
    if (call.has(i)) input = i;
    Shape shape = call.shape(input);
    Value x = e.operand(input);
    if (shape.size() == 5) {
      x = e.step("Gather", {x, e.integer(static_cast<int64_t>(i - input))},
                 {{"axis", Attribute::of_int(3)}});
      shape = {shape[0], shape[1], shape[2] * shape[4]};
      x = e.shaped(x, shape);
    } else if (input != i) {
      fail(ErrorKind::format, {"Input ", i + 1, " is missing."});
    }
    // Keys and values that are already in heads have had their bias.
    if (call.has(3) && shape.size() == 3) {
      x = e.plus(x, e.slice(e.operand(3), 0, first_bias, first_bias + shape[2]));
      first_bias += shape[2];
    }
    heads[i] = heads_of(e, x, shape, count);
  }
  const int64_t new_length = heads[1].length;
  for (size_t i = 1; i < 3 && (call.has(6) || call.has(7)); ++i)
    heads[i] = appended(e, input_heads(call, e, 5 + i, count), heads[i]);
  return {attend(call, e, heads[0], heads[1], heads[2], heads[1].length - new_length, {4, 5}),
          heads[1].value, heads[2].value};
}

}  // namespace

void declare_fused_attention(Table& table) {
  table.push_back(expanded("com.microsoft.Attention", 1, {2, 7, 2},
                           "do_rotary mask_filter_value num_heads past_present_share_buffer "
                           "qkv_hidden_sizes rotary_embedding_dim scale unidirectional",
                           expand_projecting_attention));
  table.back().limitation = projecting_limitation;
  table.push_back(expanded("com.microsoft.QAttention", 1, {5, 9, 2},
                           "do_rotary mask_filter_value num_heads past_present_share_buffer scale "
                           "unidirectional",
                           expand_quantized_attention));
  table.back().limitation = projecting_limitation;
  table.push_back(expanded("com.microsoft.MultiHeadAttention", 1, {1, 10, 3},
                           "mask_filter_value num_heads scale unidirectional", expand_multi_head));
  table.back().limitation = [](const Node& node) -> std::string {
    return lists_input(node, 8) || lists_input(node, 9) ? "a shared buffer" : "";
  };
}

}  // namespace ferry::ops::composite
