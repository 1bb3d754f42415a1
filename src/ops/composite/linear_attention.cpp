// Linear attention: a matrix for each head, which each token decays, updates and then reads.
#include "ops/composite/heads.h"

namespace ferry::ops::composite {
namespace {

// What one token brings, with the tokens on the second axis. The heads take two axes: a key's, and
// then those of the queries or the values that share it.
struct Tokens {
  Value queries;  // [batch, length, keys' heads, 1, queries for each, width]
  Value keys;     // [batch, length, keys' heads, 1, 1, width]
  Value values;   // [batch, length, keys' heads, values for each, 1, values' width]
  Value decays;   // as the values, but ending in [1 or width, 1]. "" if there are none
  Value rates;    // likewise, ending in [1, 1]
};

// Gives the last state, each token's answer, and if `keeps_states`, each token's state.
Values scan_tokens(Expansion& e, const Value& first_state, const Tokens& all, DType type,
                   bool keeps_states) {
  Graph body;
  NetworkBuilder b(body, kNewestOpset);
  b.begin_part(first_state + "/token");
  Values inputs;
  const auto take = [&](const Value& outer) {
    if (outer.empty()) return outer;
    inputs.push_back(outer);
    return b.input(outer + "/token", type, std::nullopt);
  };
  Value state = take(first_state);
  const Tokens one{take(all.queries), take(all.keys), take(all.values), take(all.decays),
                   take(all.rates)};
  if (!one.decays.empty()) state = b.step("Mul", {state, one.decays});
  Value update = one.values;
  if (!one.rates.empty()) {
    const Value error = b.step("Sub", {update, b.step("MatMul", {one.keys, state})});
    update = b.step("Mul", {error, one.rates});
  }
  state = b.step("Add", {state, b.step("Mul", {b.transpose(one.keys, {0, 1, 2, 4, 3}), update})});
  Values results{state, b.step("MatMul", {one.queries, state})};
  if (keeps_states) results.push_back(b.step("Identity", {state}));
  for (const Value& result : results) body.outputs.push_back({result, type, std::nullopt});
  return e.step_with_outputs(
      results.size(), "Scan", inputs,
      {{"body", Attribute::of_graph(std::move(body))},
       {"num_scan_inputs", Attribute::of_int(static_cast<int64_t>(inputs.size()) - 1)},
       {"scan_input_axes", Attribute::of_ints(Ints(inputs.size() - 1, 1))},
       {"scan_output_axes", Attribute::of_ints(Ints(results.size() - 1, 1))}});
}

Values expand_linear_attention(const Call& call, Expansion& e) {
  const Node& node = call.node;
  const int64_t stated = node.integer("v_num_heads", 0);
  e.shape_of(0, 3);
  const Heads q = input_heads(call, e, 0, node.integer("q_num_heads"));
  const Heads k = heads_of(e, e.operand(1), e.shape_of(1, 3), node.integer("kv_num_heads"));
  const Heads v = heads_of(e, e.operand(2), e.shape_of(2, 3), stated != 0 ? stated : k.count);
  const int64_t queries = q.count / k.count;
  const int64_t values = v.count / k.count;
  if (q.count % k.count != 0 || v.count % k.count != 0 || (stated != 0 && queries != 1) ||
      q.width != k.width)
    misfit({"Its queries, keys and values have heads that do not suit each other."});
  const std::string rule = node.string("update_rule", "gated_delta");
  if (call.has(4) != starts_with(rule, "gated") || call.has(5) != ends_with(rule, "delta"))
    fail(ErrorKind::format, {"Its decay and beta do not suit the rule ", quote(rule), "."});

  const auto laid_out = [&](size_t input, int64_t heads, int64_t each, int64_t rows,
                            int64_t columns) {
    return e.shaped(e.operand(input), {q.batch, q.length, heads, each, rows, columns});
  };
  const double scale = node.real("scale", 0);
  Tokens tokens{e.scaled(laid_out(0, k.count, 1, queries, k.width),
                         scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(k.width))),
                laid_out(1, k.count, 1, 1, k.width), laid_out(2, k.count, values, 1, v.width), "",
                ""};
  if (call.has(4)) {
    const int64_t rows = e.shape_of(4, 3)[2] == v.count ? 1 : k.width;
    const Value logs = laid_out(4, k.count, values, rows, 1);
    // A constant's powers would otherwise be rounded to 16 bits as they are folded.
    const bool is_short = size_of(call.inputs[4].dtype()) < 4;
    tokens.decays = e.step("Exp", {is_short ? e.cast(logs, DType::f32) : logs});
  }
  if (call.has(5))
    tokens.rates =
        e.shape_of(5, 3)[2] == 1 ? laid_out(5, 1, 1, 1, 1) : laid_out(5, k.count, values, 1, 1);

  const DType type = call.inputs[call.has(3) ? 3 : 0].dtype();
  const Shape state{q.batch, k.count, values, k.width, v.width};
  const Value first = call.has(3) ? e.shaped(e.operand(3), state) : e.zeros(state, type);
  const Values results = q.length > 0 ? scan_tokens(e, first, tokens, type, e.wants(2))
                                      : Values{first, e.zeros({0}, type), e.zeros({0}, type)};
  return {e.shaped(results[1], {q.batch, q.length, v.count * queries * v.width}),
          e.shaped(results[0], {q.batch, v.count, k.width, v.width}),
          e.wants(2) ? e.shaped(results[2], {q.batch, q.length, v.count, k.width, v.width}) : ""};
}

}  // namespace

void declare_linear_attention(Table& table) {
  table.push_back(expanded("LinearAttention", 27, {3, 6, 3},
                           "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
                           expand_linear_attention));
  table.back().limitation = [](const Node& node) {
    return unknown_choice(node, "update_rule", "gated_delta delta gated linear");
  };
}

}  // namespace ferry::ops::composite
