// Keras's recurrent cells, as ONNX's RNN, GRU and LSTM.
#include <algorithm>
#include <cstring>

#include "formats/keras/recurrent.h"

namespace ferry::formats::keras::recurrent {
namespace {

struct CellKind {
  const char* classes;
  const char* op;
  Ints gates;  // where Keras has each of ONNX's
  size_t states;
};

const CellKind& kind_of(const Call& cell) {
  static const CellKind kinds[] = {{"SimpleRNN SimpleRNNCell", "RNN", {0}, 1},
                                   {"GRU GRUCell CuDNNGRU", "GRU", {0, 1, 2}, 1},
                                   {"LSTM LSTMCell CuDNNLSTM", "LSTM", {0, 3, 1, 2}, 2}};
  for (const CellKind& kind : kinds) {
    if (is_listed(cell.layer.kind, kind.classes)) return kind;
  }
  fail(ErrorKind::format, {"It has ", shown_kind(cell.layer), " where a recurrent layer belongs."});
}

// Of equal blocks, each of which holds the gates in Keras's order.
Tensor with_gates_in_order(const Tensor& source, const Ints& gates, int64_t blocks, Shape shape) {
  Tensor result(source.dtype(), std::move(shape));
  const auto count = static_cast<int64_t>(gates.size());
  const int64_t bytes = source.bytes() / (blocks * count);
  std::memset(result.data(), 0, result.bytes());
  for (int64_t i = 0; i < blocks * count; ++i)
    std::memcpy(result.data() + i * bytes,
                source.data() + (i - i % count + gates[i % count]) * bytes, bytes);
  return result;
}

Value kernel_of(const Call& cell, const char* role, size_t index, int64_t inputs) {
  const Ints& gates = kind_of(cell).gates;
  const auto count = static_cast<int64_t>(gates.size());
  const int64_t units = cell.size("units");
  const Tensor& stored = cell.stored(index, {inputs, count * units});
  return cell.net.weight(role, stored, [&] {
    const int64_t width = stored.shape()[0];
    // cuDNN has each gate's matrix as ONNX does, and Keras only cut it into rows of another length.
    const Ints order = starts_with(cell.layer.kind, "CuDNN") ? Ints{1, 0, 2} : Ints{1, 2, 0};
    return with_gates_in_order(permuted(stored.reshaped({width, count, units}), order), gates, 1,
                               {1, count * units, width});
  });
}

// ONNX has one bias for the input and one for the state. Keras may have only the first.
Value bias_of(const Call& cell, bool resets_after) {
  if (!cell.flag("use_bias", true)) return "";
  const Ints& gates = kind_of(cell).gates;
  const int64_t size = static_cast<int64_t>(gates.size()) * cell.size("units");
  const bool is_cudnn = starts_with(cell.layer.kind, "CuDNN");
  const Tensor& stored = cell.stored(2, is_cudnn       ? Shape{2 * size}
                                        : resets_after ? Shape{2, size}
                                                       : Shape{size});
  return cell.net.weight("bias", stored, [&] {
    return with_gates_in_order(stored, gates, stored.count() / size, {1, 2 * size});
  });
}

Attributes gate_functions(const Call& cell) {
  struct Function {
    const char* keras_name;
    const char* name;
    std::vector<double> alpha = {};
    std::vector<double> beta = {};
  };
  const Function functions[] = {
      {"tanh", "Tanh"},
      {"sigmoid", "Sigmoid"},
      {"relu", "Relu"},
      {"softsign", "Softsign"},
      {"softplus", "Softplus"},
      {"elu", "Elu", {1}},
      {"leaky_relu", "LeakyRelu", {0.2}},
      {"linear", "Affine", {1}, {0}},
      {"hard_sigmoid", "HardSigmoid", {cell.net.release().hard_sigmoid_slope()}, {0.5}}};
  if (starts_with(cell.layer.kind, "CuDNN")) return {};
  const size_t gates = kind_of(cell).gates.size();
  std::vector<const char*> settings(gates == 4 ? 2 : 1, "activation");
  if (gates > 1) settings.insert(settings.begin(), "recurrent_activation");
  std::vector<std::string> names;
  std::vector<double> alphas;
  std::vector<double> betas;
  for (const char* setting : settings) {
    const std::string wanted = activation_name(cell.layer[setting]);
    const Function* found =
        std::find_if(std::begin(functions), std::end(functions),
                     [&](const Function& one) { return wanted == one.keras_name; });
    if (found == std::end(functions))
      cell.lack({wanted.empty() ? "a layer" : quote(wanted), " as its ", setting});
    names.emplace_back(found->name);
    alphas.insert(alphas.end(), found->alpha.begin(), found->alpha.end());
    betas.insert(betas.end(), found->beta.begin(), found->beta.end());
  }
  Attributes attributes{{"activations", Attribute::of_strings(names)}};
  if (!alphas.empty()) attributes["activation_alpha"] = Attribute::of_reals(alphas);
  if (!betas.empty()) attributes["activation_beta"] = Attribute::of_reals(betas);
  return attributes;
}

}  // namespace

size_t state_count(const Call& cell) { return kind_of(cell).states; }

Values run_cell(const Call& cell, const Value& x, const Value& lengths, const Values& first) {
  Network& net = cell.net;
  const CellKind& kind = kind_of(cell);
  const bool is_gru = kind.gates.size() == 3;
  const bool resets_after = is_gru && (cell.flag("reset_after") || cell.layer.kind == "CuDNNGRU");
  Attributes attributes = gate_functions(cell);
  attributes["hidden_size"] = Attribute::of_int(cell.size("units"));
  if (resets_after) attributes["linear_before_reset"] = Attribute::of_int(1);
  Values inputs{x, kernel_of(cell, "kernel", 0, kOpenSize),
                kernel_of(cell, "recurrent_kernel", 1, cell.size("units")),
                bias_of(cell, resets_after), lengths};
  for (const Value& state : first) inputs.push_back(state.empty() ? "" : net.unsqueeze(state, {0}));
  while (inputs.back().empty()) inputs.pop_back();
  Values results = net.step_with_outputs(1 + kind.states, kind.op, inputs, attributes);
  // Each has an axis for the one direction.
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = net.squeeze(results[i], {i == 0 ? 1 : 0});
  return results;
}

}  // namespace ferry::formats::keras::recurrent
