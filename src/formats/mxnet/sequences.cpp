// The fused recurrent layer, and operators on sequences. Time is on the first axis.
#include "formats/mxnet/translators.h"

namespace ferry::formats::mxnet {
namespace {

// One flat vector holds, for each layer and then direction, the input matrix and the recurrent
// one. All the biases follow, in the same order.
class RecurrentWeights {
 public:
  RecurrentWeights(const Layer& layer, const Ints& gate_order, int64_t layers, int64_t directions)
      : layer_(layer),
        flat_(layer.parameter(1)),
        gate_order_(layer.ints(gate_order)),
        gates_(static_cast<int64_t>(gate_order.size())),
        hidden_(layer.settings.integer("state_size", 0)),
        directions_(directions) {
    const int64_t count = layer.stored_count(1);
    constexpr int64_t kMostLayers = 1000;
    const bool is_sane = hidden_ > 0 && layers > 0 && layers <= kMostLayers &&
                         count % (gates_ * hidden_ * directions) == 0;
    width_ = is_sane ? count / (gates_ * hidden_ * directions) - layers * (hidden_ + 2) -
                           (layers - 1) * directions * hidden_
                     : 0;
    if (width_ < 1)
      fail(ErrorKind::format, {"Its ", count, " parameters do not match its settings."},
           kMismatchRemedy);
    next_bias_ = count - 2 * layers * directions * gates_ * hidden_;
  }

  // ONNX's W, R and B.
  Operands next_layer() {
    Operands w, r, b;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      w.push_back(take(next_matrix_, width_));
      r.push_back(take(next_matrix_, hidden_));
      b.insert(b.end(), {take(next_bias_, 1), take(next_bias_, 1)});
    }
    width_ = directions_ * hidden_;
    return {concatenated(layer_, w, 0), concatenated(layer_, r, 0),
            reshaped(layer_, concatenated(layer_, b, 0), layer_.ints({directions_, -1}), 2)};
  }

 private:
  Operand take(int64_t& offset, int64_t columns) const {
    const int64_t start = std::exchange(offset, offset + gates_ * hidden_ * columns);
    const Operand by_gate =
        reshaped(layer_, sliced(layer_, flat_, layer_.ints({start}), layer_.ints({offset}), {0}),
                 layer_.ints({gates_, -1}), 2);
    return reshaped(layer_, layer_.emit("Gather", {by_gate, gate_order_}),
                    layer_.ints({1, -1, columns}), 3);
  }

  const Layer& layer_;
  Operand flat_;
  Operand gate_order_;
  int64_t gates_, hidden_, directions_;
  int64_t width_ = 0, next_matrix_ = 0, next_bias_ = 0;
};

Operand recurrent(const Layer& layer) {
  for (const char* setting : {"projection_size", "lstm_state_clip_min"}) {
    if (layer.settings.has(setting)) layer.lack({setting});
  }
  if (layer.settings.flag("use_sequence_length", false)) layer.lack({"use_sequence_length"});
  const std::string mode = layer.settings.text("mode");
  if (mode != "lstm" && mode != "gru" && mode != "rnn_tanh" && mode != "rnn_relu")
    layer.lack({"the mode ", quote(mode)});
  const int64_t layers = layer.settings.integer("num_layers", 1);
  const int64_t directions = layer.settings.flag("bidirectional", false) ? 2 : 1;
  const int64_t hidden = layer.settings.integer("state_size", 0);
  RecurrentWeights weights(layer,
                           mode == "lstm"  ? Ints{0, 3, 1, 2}
                           : mode == "gru" ? Ints{1, 0, 2}
                                           : Ints{0},
                           layers, directions);
  Attributes settings{
      {"hidden_size", Attribute::of_int(hidden)},
      {"direction", Attribute::of_string(directions == 2 ? "bidirectional" : "forward")}};
  if (mode == "gru") settings["linear_before_reset"] = Attribute::of_int(1);
  if (mode == "rnn_relu")
    settings["activations"] = Attribute::of_strings(std::vector<std::string>(directions, "Relu"));

  Operand x = layer.input(0);
  const Operand state_shape = concatenated(
      layer, {layer.ints({directions}), size_at(layer, x, 1), layer.ints({hidden})}, 0);
  std::vector<Operands> last_states(mode == "lstm" ? 2 : 1);
  for (int64_t level = 0; level < layers; ++level) {
    Operands inputs = weights.next_layer();
    inputs.insert(inputs.begin(), x);
    inputs.emplace_back();  // no lengths
    for (size_t i = 0; i < last_states.size(); ++i) {
      if (layer.is_unset_state(2 + i)) {
        inputs.emplace_back();
        continue;
      }
      const Operand own = sliced(layer, layer.input(2 + i), layer.ints({level * directions}),
                                 layer.ints({(level + 1) * directions}), {0});
      inputs.push_back(layer.emit("Expand", {own, state_shape}));
    }
    const Operands outputs = layer.emit_several(mode == "lstm"  ? "LSTM"
                                                : mode == "gru" ? "GRU"
                                                                : "RNN",
                                                inputs, 1 + last_states.size(), settings);
    x = reshaped(layer, transposed(layer, outputs[0], {0, 2, 1, 3}), layer.ints({0, 0, -1}), 3);
    for (size_t i = 0; i < last_states.size(); ++i)
      last_states[i].push_back(with_rank(outputs[1 + i], 3));
  }
  for (const Operands& states : last_states) layer.add_output(concatenated(layer, states, 0));
  return x;
}

// Whether `step op length` holds, for each step of each sequence, shaped to broadcast over them.
Operand compare_steps(const Layer& layer, const char* op, const Operand& x, const Operand& lengths,
                      int64_t axis) {
  const Operand steps = layer.emit(
      "Range",
      {layer.scalar(1),
       layer.emit("Add", {squeezed(layer, cast_to(layer, size_at(layer, x, axis), DType::f32), {0}),
                          layer.scalar(1)}),
       layer.scalar(1)});
  return layer.emit(op,
                    {along_axis(layer, steps, x, axis), along_axis(layer, lengths, x, 1 - axis)});
}

Operand sequence_mask(const Layer& layer) {
  Operand x = layer.input(0);
  if (!layer.settings.flag("use_sequence_length", false)) return x;
  const Operand within =
      compare_steps(layer, "LessOrEqual", x, layer.input(1), layer.settings.integer("axis", 0));
  return with_rank(layer.emit("Where", {within, x, layer.scalar(layer.settings.real("value", 0))}),
                   x.rank);
}

Operand sequence_last(const Layer& layer) {
  const Operand x = layer.input(0);
  const int64_t axis = layer.settings.integer("axis", 0);
  if (!layer.settings.flag("use_sequence_length", false))
    return squeezed(layer, layer.emit("Gather", {x, layer.ints({-1})}, on_axis(axis)), {axis});
  const Operand only_last = layer.emit(
      "Where", {compare_steps(layer, "Equal", x, layer.input(1), axis), x, layer.scalar(0)});
  return reduced(layer, "ReduceSum", only_last, layer.ints({axis}), false);
}

Operand sequence_reverse(const Layer& layer) {
  const Operand x = layer.input(0);
  const Operand lengths = layer.settings.flag("use_sequence_length", false)
                              ? cast_to(layer, layer.input(1), DType::i64)
                              : layer.emit("Expand", {size_at(layer, x, 0), size_at(layer, x, 1)});
  return layer.emit("ReverseSequence", {x, lengths});
}

}  // namespace

void declare_sequences(Translators& table) {
  table.add("RNN", recurrent);
  table.add("SequenceLast", sequence_last);
  table.add("SequenceMask", sequence_mask);
  table.add("SequenceReverse", sequence_reverse);
}

}  // namespace ferry::formats::mxnet
