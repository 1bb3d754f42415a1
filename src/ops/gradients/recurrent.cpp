// RNN, GRU and LSTM as products and sweeps; see recurrence.h.
#include "ops/recurrent.h"

#include <cmath>

#include "ops/gradients/recurrence.h"
#include "ops/gradients/rules.h"
#include "ops/gradients/term.h"

namespace ferry::ops::gradients {
namespace {

// Nothing if a sweep lacks one of the direction's functions.
std::optional<Attributes> sweep_settings(const Call& call, int64_t direction) {
  std::vector<std::string> names;
  std::vector<double> alphas;
  std::vector<double> betas;
  for (const GateSetting& function : gate_settings(call, direction)) {
    const std::string& name = names.emplace_back(function.name);
    if (name != "Sigmoid" && name != "Tanh" && name != "Relu" && name != "HardSigmoid")
      return std::nullopt;
    alphas.push_back(function.alpha);
    betas.push_back(function.beta);
  }
  const bool is_reversed = direction == 1 || call.node.string("direction", "") == "reverse";
  return Attributes{
      {"activations", Attribute::of_strings(names)},
      {"alphas", Attribute::of_reals(alphas)},
      {"betas", Attribute::of_reals(betas)},
      {"reverse", Attribute::of_int(is_reversed ? 1 : 0)},
      {"linear_before_reset", Attribute::of_int(call.node.integer("linear_before_reset", 0))}};
}

// Each direction's share of an input, or "" for each if that is left out.
Values by_direction(Expansion& e, const RecurrentShape& r, size_t input, const Shape& shape) {
  const Value whole = e.operand(input);
  const int64_t axis = input >= 5 && r.batch_first ? 1 : 0;
  Values parts = whole.empty() || r.directions == 1 ? Values(r.directions, whole)
                                                    : e.parts(whole, axis, {1, 1});
  for (Value& part : parts) part = part.empty() ? part : e.shaped(part, shape);
  return parts;
}

// The bias that goes with the input's product, and what must wait for a GRU's reset.
std::pair<Value, Value> split_bias(Expansion& e, const RecurrentShape& r, const Value& both,
                                   bool resets_product) {
  if (both.empty()) return {};
  const int64_t span = r.gates * r.hidden;
  if (!resets_product) return {e.step("Add", e.parts(both, 0, {span, span})), ""};
  const Values parts = e.parts(both, 0, {span, span - r.hidden, r.hidden});
  return {e.plus(parts[0], e.padded(parts[1], 0, 0, r.hidden)), parts[2]};
}

}  // namespace

Values recurrent_in_steps(const Call& call, Expansion& e) {
  const Node& node = call.node;
  if (node.real("clip", HUGE_VAL) != HUGE_VAL || call.has(7) ||
      node.integer("input_forget", 0) != 0)
    return {};
  const RecurrentShape r(call);
  const int64_t span = r.gates * r.hidden;
  const Value x = e.shaped(r.batch_first ? e.transpose(e.operand(0), {1, 0, 2}) : e.operand(0),
                           {r.steps * r.rows, r.width});
  const Values from_input = by_direction(e, r, 1, {span, r.width});
  const Values from_state = by_direction(e, r, 2, {span, r.hidden});
  const Values biases = by_direction(e, r, 3, {2 * span});
  const Values states = by_direction(e, r, 5, {r.rows, r.hidden});
  const Values cells = by_direction(e, r, 6, {r.rows, r.hidden});
  std::array<Values, 3> outputs;
  for (int64_t i = 0; i < r.directions; ++i) {
    const std::optional<Attributes> settings = sweep_settings(call, i);
    if (!settings) return {};
    const auto [bias, held] =
        split_bias(e, r, biases[i], node.integer("linear_before_reset", 0) != 0);
    const Value sums = e.step("Gemm", {x, from_input[i], bias}, {{"transB", Attribute::of_int(1)}});
    const Values kept =
        e.step_with_outputs(std::max<int64_t>(r.gates + 2, 4), "ferry.Recurrence",
                            {from_state[i], e.operand(4), e.shaped(sums, {r.steps, r.rows, span}),
                             states[i], cells[i], held},
                            *settings);
    outputs[0].push_back(e.shaped(kept[kSequence], {r.steps, 1, r.rows, r.hidden}));
    outputs[1].push_back(e.shaped(kept[kLastState], {1, r.rows, r.hidden}));
    if (r.gates == 4) outputs[2].push_back(e.shaped(kept[kLastCell], {1, r.rows, r.hidden}));
  }
  Values results;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Value joined = e.concat(outputs[i], i == 0 ? 1 : 0);
    const Ints rows_first = i == 0 ? Ints{2, 0, 1, 3} : Ints{1, 0, 2};
    results.push_back(r.batch_first ? e.transpose(joined, rows_first) : joined);
  }
  return results;
}

}  // namespace ferry::ops::gradients
