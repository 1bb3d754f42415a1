// Dense layers, activations and output layers.
#include "formats/mxnet/translators.h"

namespace ferry::formats::mxnet {
namespace {

Operand fully_connected(const Layer& layer) {
  const bool flatten = layer.settings.flag("flatten", true);
  layer.check_outputs("num_hidden");
  std::vector<Operand> inputs{flatten ? flattened(layer, layer.input(0)) : layer.input(0),
                              layer.parameter(1)};
  if (!layer.settings.flag("no_bias", false)) inputs.push_back(layer.parameter(2));
  if (inputs[0].rank == 2) return layer.emit("Gemm", inputs, {{"transB", Attribute::of_int(1)}});
  const Operand product = layer.emit("MatMul", {inputs[0], layer.emit("Transpose", {inputs[1]})});
  return inputs.size() > 2 ? layer.emit("Add", {product, inputs[2]}) : product;
}

Operand activation(const Layer& layer) {
  constexpr std::pair<const char*, const char*> kKinds[] = {{"relu", "Relu"},
                                                            {"sigmoid", "Sigmoid"},
                                                            {"softrelu", "Softplus"},
                                                            {"softsign", "Softsign"},
                                                            {"tanh", "Tanh"}};
  const std::string type = layer.settings.text("act_type");
  for (const auto& [kind, op] : kKinds) {
    if (type == kind) return layer.emit(op, {layer.input(0)});
  }
  layer.lack({"the type ", quote(type)});
}

Operand leaky_relu(const Layer& layer) {
  const Operand x = layer.input(0);
  const std::string type = layer.settings.text("act_type", "leaky");
  const auto with_slope = [&](const char* op, double slope) {
    return layer.emit(op, {x}, {{"alpha", Attribute::of_real(slope)}});
  };
  if (type == "leaky") return with_slope("LeakyRelu", layer.settings.real("slope", 0.25));
  if (type == "elu") return with_slope("Elu", layer.settings.real("slope", 0.25));
  if (type == "rrelu") {
    return with_slope("LeakyRelu", (layer.settings.real("lower_bound", 0.125) +
                                    layer.settings.real("upper_bound", 0.334)) /
                                       2);
  }
  if (type == "selu") return layer.emit("Selu", {x});
  if (type == "gelu") return layer.emit("Gelu", {x});
  if (type != "prelu") layer.lack({"the type ", quote(type)});
  return layer.emit("PRelu", {x, along_axis(layer, layer.parameter(1), x, x.rank == 1 ? 0 : 1)});
}

Operand softmax_over(const Layer& layer, const char* op, const Operand& x, int64_t axis) {
  return layer.emit(op, {x}, on_axis(axis));
}

Operand softmax(const Layer& layer, const char* op, double sign = 1) {
  if (layer.settings.flag("use_length", false)) layer.lack({"use_length"});
  const double temperature = sign * layer.settings.real("temperature", 1);
  const Operand x = temperature == 1
                        ? layer.input(0)
                        : layer.emit("Div", {layer.input(0), layer.scalar(temperature)});
  return softmax_over(layer, op, x, layer.settings.integer("axis", -1));
}

Operand softmax_output(const Layer& layer) {
  const Operand x = layer.input(0);
  if (layer.settings.flag("multi_output", false)) return softmax_over(layer, "Softmax", x, 1);
  if (layer.settings.flag("preserve_shape", false) || x.rank == 2)
    return softmax_over(layer, "Softmax", x, -1);
  // All axes but the first are normalised together.
  const Operand flat = softmax_over(layer, "Softmax", flattened(layer, x), -1);
  return reshaped_like(layer, flat, x);
}

Operand dropout(const Layer& layer) {
  if (layer.settings.text("mode", "training") == "always") layer.lack({"the mode \"always\""});
  // Only dropout of single elements has an operator, for training to find.
  if (!layer.settings.tuple("axes").empty()) return layer.input(0);
  return layer.emit("Dropout", {layer.input(0), layer.scalar(layer.settings.real("p", 0.5))});
}

}  // namespace

void declare_layers(Translators& table) {
  table.add("Activation", activation);
  table.add("Dropout", dropout);
  table.add("FullyConnected", fully_connected);
  table.add("LeakyReLU", leaky_relu);
  table.add("LinearRegressionOutput MAERegressionOutput SVMOutput",
            [](const Layer& layer) { return layer.emit("Identity", {layer.input(0)}); });
  table.add("LogisticRegressionOutput",
            [](const Layer& layer) { return layer.emit("Sigmoid", {layer.input(0)}); });
  table.add("SoftmaxActivation", [](const Layer& layer) {
    return softmax_over(layer, "Softmax", layer.input(0),
                        layer.settings.text("mode", "instance") == "channel" ? 1 : -1);
  });
  table.add("SoftmaxOutput Softmax", softmax_output);
  table.add("log_softmax", [](const Layer& layer) { return softmax(layer, "LogSoftmax"); });
  table.add("softmin", [](const Layer& layer) { return softmax(layer, "Softmax", -1); });
  table.add("softmax", [](const Layer& layer) { return softmax(layer, "Softmax"); });
}

}  // namespace ferry::formats::mxnet
