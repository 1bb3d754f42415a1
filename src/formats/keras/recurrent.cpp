// Recurrent layers. ONNX's operators can stop early but cannot skip a step, so a mask is followed
// by moving the steps that it keeps to the front, and spreading the results out again.
#include "formats/keras/recurrent.h"

#include "ops/operator.h"

namespace ferry::formats::keras {
namespace recurrent {

// A layer such as LSTM has its cell's settings and weights as its own.
std::vector<const Layer*> cells_of(const Call& call, const Layer& layer) {
  if (layer.kind != "RNN") return {&layer};
  const Layer& cell = layer.parts[0];
  if (cell.kind != "StackedRNNCells") return {&cell};
  if (cell.parts.empty()) call.lack({"no cells"});
  std::vector<const Layer*> cells;
  cells.reserve(cell.parts.size());
  for (const Layer& part : cell.parts) cells.push_back(&part);
  return cells;
}

// Steps are [examples, steps, ...], and a mask is [examples, steps].
class KeptSteps {
 public:
  KeptSteps(Network& net, const Value& mask) : net_(net), is_kept_(net.cast(mask, DType::i64)) {
    const Value count = net.reduce("ReduceSum", is_kept_, {1}, true);
    lengths_ = net.cast(net.squeeze(count, {1}), DType::i32);
    has_any_ = net.step("Greater", {count, net.integer(0)});
  }

  const Value& lengths() const { return lengths_; }

  // Ties keep their order.
  Value gather(const Value& steps) const {
    const Value keys = net_.cast(is_kept_, DType::f32);
    return pick(steps, net_.step_with_outputs(2, "TopK", {keys, net_.sizes_of(keys, 1, 2)})[1]);
  }

  // A skipped step repeats the result before it, or gives zeros. Before the first there are zeros.
  Value spread(const Value& results, bool zeroes) const {
    Value places = net_.step("CumSum", {is_kept_, net_.integer(1)});
    if (zeroes) places = net_.step("Mul", {places, is_kept_});
    Ints pads(2 * net_.rank_of(results), 0);
    pads[1] = 1;
    return pick(net_.step("Pad", {results, net_.integers(pads)}), places);
  }

  // `otherwise` is for an example whose steps are all skipped.
  Value if_any(const Value& state, const Value& otherwise) const {
    return net_.step("Where", {has_any_, state, otherwise.empty() ? net_.number(0) : otherwise});
  }

  Value if_last_is_kept(const Value& result) const {
    const Value last = net_.step("Gather", {is_kept_, net_.integers({-1})}, with_axis(1));
    return net_.step("Where", {net_.cast(last, DType::boolean), result, net_.number(0)});
  }

 private:
  Value pick(const Value& steps, const Value& places) const {
    return net_.step("GatherND", {steps, net_.unsqueeze(places, {2})},
                     {{"batch_dims", Attribute::of_int(1)}});
  }

  Network& net_;
  Value is_kept_;
  Value lengths_;
  Value has_any_;
};

// The result, and then the last states. A backward sweep's results stay in its own order.
Values sweep(const Call& call, const Layer& layer, Sweep given) {
  Network& net = call.net;
  if (call.is_training() && net.version() < 3) {
    for (const Layer* cell : cells_of(call, layer)) {
      if (cell->flag("dropout") || cell->flag("recurrent_dropout"))
        call.lack({"`training = TRUE`"});
    }
  }
  if (!given.mask.empty() && net.rank_of(given.mask) != 2) call.lack({"a mask of another shape"});
  if (layer.flag("go_backwards") != layer.is_mirrored) {
    given.steps = net.flip(given.steps, 1);
    if (!given.mask.empty()) given.mask = net.flip(given.mask, 1);
  }
  if (starts_with(layer.kind, "ConvLSTM")) return sweep_images(Call(net, layer, {}), given);
  if (net.rank_of(given.steps) != 3)
    ops::misfit({"It needs 3 axes, but got shape ", format_shape(net.shape_of(given.steps)), "."});
  std::optional<KeptSteps> kept;
  if (!given.mask.empty()) kept.emplace(net, given.mask);
  Value x = net.swap_axes(kept ? kept->gather(given.steps) : given.steps, 0, 1);
  Values results(1);
  for (const Layer* cell : cells_of(call, layer)) {
    const Call cell_call(net, *cell, {});
    Values first(state_count(cell_call));
    for (size_t i = 0; i < first.size() && !given.states.empty(); ++i) {
      if (results.size() + i > given.states.size()) fail(ErrorKind::format, {"It lacks a state."});
      first[i] = given.states[results.size() - 1 + i];
    }
    const Values made = run_cell(cell_call, x, kept ? kept->lengths() : "", first);
    x = made[0];
    results[0] = kept ? kept->if_any(made[1], "") : made[1];
    for (size_t i = 0; i < first.size(); ++i)
      results.push_back(kept ? kept->if_any(made[i + 1], first[i]) : made[i + 1]);
  }
  if (given.states.size() >= results.size()) call.lack({"constants"});
  if (layer.flag("return_sequences")) {
    x = net.swap_axes(x, 0, 1);
    results[0] = kept ? kept->spread(x, given.zeroes_skipped) : x;
  } else if (kept && given.zeroes_skipped) {
    results[0] = kept->if_last_is_kept(results[0]);
  }
  return results;
}

// Keras 2 passes the first states after the input, and Keras 3 by name.
Sweep sweep_of(const Call& call) {
  Network& net = call.net;
  Flows inputs = call.inputs();
  const Flows named = call.tensors_in(call.argument("initial_state", 1));
  if (inputs.size() == 1) inputs.insert(inputs.end(), named.begin(), named.end());
  if (inputs.size() == 1 && !call.argument("initial_state", 1).is_null())
    call.lack({"a constant first state"});
  // Keras 3 gives a layer its input's mask only if it has no other tensor.
  const bool sees_mask = net.version() < 3 || inputs.size() == 1 || !call.named("mask").is_null();
  Sweep given{net.plain(net.floats(inputs[0])), sees_mask ? call.mask_of(inputs[0]) : "", {}};
  for (size_t i = 1; i < inputs.size(); ++i)
    given.states.push_back(net.plain(net.floats(inputs[i])));
  return given;
}

Value onward_mask(const Call& call) {
  return call.net.release().steps_drop_masks() ? "" : call.mask_of(call.inputs()[0]);
}

Flows one_way(const Call& call) {
  Sweep given = sweep_of(call);
  given.zeroes_skipped = call.flag("zero_output_for_mask");
  const Values results = sweep(call, call.layer, given);
  Flows flows(results.begin(), call.flag("return_state") ? results.end() : results.begin() + 1);
  if (call.flag("return_sequences")) flows[0].mask = onward_mask(call);
  return flows;
}

Flows merged(const Call& call, const Value& forward, const Value& backward) {
  Network& net = call.net;
  const std::string mode = call.text("merge_mode", "");
  if (mode.empty()) return {forward, backward};
  if (mode == "concat") return {net.concat({forward, backward}, -1)};
  if (mode != "sum" && mode != "mul" && mode != "ave") call.lack({"the mode ", quote(mode)});
  const Value y = net.step(mode == "mul" ? "Mul" : "Add", {forward, backward});
  return {mode == "ave" ? net.step("Mul", {y, net.number(0.5)}) : y};
}

Flows two_ways(const Call& call) {
  const std::vector<Layer>& layers = call.layer.parts;
  const bool gives_steps = layers[0].flag("return_sequences");
  Sweep forward = sweep_of(call);
  forward.zeroes_skipped = gives_steps;
  Sweep backward = forward;
  const auto half = static_cast<int64_t>(forward.states.size() / 2);
  forward.states.resize(half);
  backward.states.erase(backward.states.begin(), backward.states.begin() + half);
  const Values first = sweep(call, layers[0], forward);
  const Values second = sweep(call, layers[1], backward);
  Flows flows = merged(call, first[0], gives_steps ? call.net.flip(second[0], 1) : second[0]);
  for (Flow& flow : flows) flow.mask = gives_steps ? onward_mask(call) : "";
  if (layers[0].flag("return_state")) {
    flows.insert(flows.end(), first.begin() + 1, first.end());
    flows.insert(flows.end(), second.begin() + 1, second.end());
  }
  return flows;
}

}  // namespace recurrent

void declare_recurrent(Translators& table) {
  using namespace recurrent;
  const std::string sweeping =
      "return_sequences return_state go_backwards unroll zero_output_for_mask initial_state "
      "input_length ";
  const std::string cell =
      "activation recurrent_activation use_bias unit_forget_bias dropout recurrent_dropout ";
  const std::string dense_cell = cell + "units implementation reset_after use_cudnn ";
  const auto alone = [](const Call& call) -> Flows { call.lack({"no RNN around it"}); };
  table.add("SimpleRNN LSTM GRU CuDNNLSTM CuDNNGRU",
            {sweeping + dense_cell, one_way, with_bias<2>});
  table.add("ConvLSTM1D ConvLSTM2D ConvLSTM3D",
            {sweeping + cell + "filters kernel_size strides padding data_format dilation_rate",
             one_way, with_bias<2>});
  table.add("RNN", {sweeping + "cell", one_way});
  table.add("SimpleRNNCell LSTMCell GRUCell", {dense_cell, alone, with_bias<2>});
  table.add("StackedRNNCells", {"cells", alone});
  table.add("Bidirectional", {"layer backward_layer merge_mode initial_state", two_ways});
}

}  // namespace ferry::formats::keras
