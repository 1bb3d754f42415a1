// MXNet's neural network layers.
#include <cfloat>

#include "formats/mxnet/translators.h"

namespace ferry::formats::mxnet {
namespace {

Operand flattened(const Layer& layer, const Operand& x) {
  return x.rank == 2 ? x : with_rank(layer.emit("Flatten", {x}), 2);
}

void require_channels_first(const Layer& layer) {
  const std::string layout = layer.settings.text("layout", "NC");
  if (!starts_with(layout, "NC")) layer.lack({"the layout ", quote(layout)});
}

// R writes a square window's setting once for each axis, but Python may write it just once.
Ints per_axis(const Layer& layer, const char* key, size_t axes, int64_t fallback) {
  Ints values = layer.settings.tuple(key, {fallback});
  if (values.size() == 1) values.resize(axes, values.front());
  if (values.size() != axes)
    fail(ErrorKind::format, {"The setting ", quote(key), " does not match its kernel."});
  return values;
}

Ints joined(Ints first, const Ints& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The stored weight must be the one that the symbol describes.
void check_outputs(const Layer& layer, const char* key) {
  if (!layer.is_variable(1)) return;
  const Tensor& weight = layer.stored(1);
  if (weight.rank() > 0 && weight.shape()[0] == layer.settings.integer(key, weight.shape()[0]))
    return;
  fail(ErrorKind::format,
       {"Its stored weight has shape ", format_shape(weight.shape()), ", which does not match ",
        key, "."},
       "Check that the symbol and the .params file come from the same model.");
}

Operand fully_connected(const Layer& layer) {
  const bool flatten = layer.settings.flag("flatten", true);
  check_outputs(layer, "num_hidden");
  std::vector<Operand> inputs{flatten ? flattened(layer, layer.input(0)) : layer.input(0),
                              layer.parameter(1)};
  if (!layer.settings.flag("no_bias", false)) inputs.push_back(layer.parameter(2));
  if (inputs[0].rank == 2) return layer.emit("Gemm", inputs, {{"transB", Attribute::of_int(1)}});
  const Operand product = layer.emit("MatMul", {inputs[0], layer.emit("Transpose", {inputs[1]})});
  return inputs.size() > 2 ? layer.emit("Add", {product, inputs[2]}) : product;
}

Operand convolution(const Layer& layer) {
  require_channels_first(layer);
  check_outputs(layer, "num_filter");
  const Ints kernel = layer.settings.tuple("kernel");
  const Ints pad = per_axis(layer, "pad", kernel.size(), 0);
  std::vector<Operand> inputs{layer.input(0), layer.parameter(1)};
  if (!layer.settings.flag("no_bias", false)) inputs.push_back(layer.parameter(2));
  const Operand y =
      layer.emit("Conv", inputs,
                 {{"kernel_shape", Attribute::of_ints(kernel)},
                  {"strides", Attribute::of_ints(per_axis(layer, "stride", kernel.size(), 1))},
                  {"dilations", Attribute::of_ints(per_axis(layer, "dilate", kernel.size(), 1))},
                  {"pads", Attribute::of_ints(joined(pad, pad))},
                  {"group", Attribute::of_int(layer.settings.integer("num_group", 1))}});
  return with_rank(y, kernel.size() + 2);
}

Operand batch_norm(const Layer& layer) {
  const Operand x = layer.input(0);
  const int64_t axis = layer.settings.integer("axis", 1);
  if (axis != 1 && x.rank != 1 - axis) layer.lack({"axis ", axis});
  // Before 0.9 the statistics are not listed as inputs.
  const auto statistic = [&](size_t input, const char* suffix) {
    return layer.input_count() > 3 ? layer.parameter(input)
                                   : layer.constant(layer.stored(layer.name() + suffix));
  };
  const Operand beta = layer.parameter(2);
  const Attribute one = Attribute::of_tensor(Tensor::of_reals(DType::f32, {1}, {1}));
  const Operand gamma =
      layer.settings.flag("fix_gamma", true)
          ? layer.emit("ConstantOfShape", {layer.emit("Shape", {beta})}, {{"value", one}})
          : layer.parameter(1);
  return layer.emit("BatchNormalization",
                    {x, gamma, beta, statistic(3, "_moving_mean"), statistic(4, "_moving_var")},
                    {{"epsilon", Attribute::of_real(layer.settings.real("eps", 1e-3))}});
}

Operand pooling(const Layer& layer) {
  require_channels_first(layer);
  const std::string type = layer.settings.text("pool_type", "max");
  if (type != "max" && type != "avg") layer.lack({"the type ", quote(type)});
  if (layer.settings.flag("global_pool", false)) {
    return layer.emit(type == "max" ? "GlobalMaxPool" : "GlobalAveragePool", {layer.input(0)});
  }
  const Ints kernel = layer.settings.tuple("kernel");
  const Ints stride = per_axis(layer, "stride", kernel.size(), 1);
  const Ints before = per_axis(layer, "pad", kernel.size(), 0);
  const bool counts_padding = type == "avg" && layer.settings.flag("count_include_pad", true);
  const std::string convention = layer.settings.text("pooling_convention", "valid");
  if (convention != "valid" && convention != "full")
    layer.lack({"the convention ", quote(convention)});

  // "full" rounds the size up. ONNX's ceil_mode does too, but drops a last window that starts in
  // the padding. So padding that counts becomes real zeros, and other padding is widened instead.
  Operand x = layer.input(0);
  Ints pads = joined(before, before);
  Attributes attributes{{"kernel_shape", Attribute::of_ints(kernel)},
                        {"strides", Attribute::of_ints(stride)}};
  if (convention == "full" && counts_padding) {
    for (size_t i = 0; i < kernel.size(); ++i) {
      if (stride[i] > kernel[i]) layer.lack({"full averages and a stride wider than the window"});
    }
    if (pads != Ints(pads.size(), 0)) {
      const Ints side = joined({0, 0}, before);
      x = layer.emit("Pad", {x, layer.constant(Tensor::of_ints(joined(side, side)))});
      pads.assign(pads.size(), 0);
    }
    attributes["ceil_mode"] = Attribute::of_int(1);
  } else if (convention == "full") {
    for (size_t i = 0; i < kernel.size(); ++i) pads[kernel.size() + i] += stride[i] - 1;
  }
  attributes["pads"] = Attribute::of_ints(pads);
  if (counts_padding) attributes["count_include_pad"] = Attribute::of_int(1);
  Operand y = layer.emit(type == "max" ? "MaxPool" : "AveragePool", {x}, attributes);
  // For a window wholly in the padding, MXNet's maximum is the lowest float and not -Inf.
  bool may_be_empty = false;
  for (size_t i = 0; i < kernel.size(); ++i)
    may_be_empty = may_be_empty || pads[kernel.size() + i] >= kernel[i];
  if (type == "max" && may_be_empty) y = layer.emit("Clip", {y, layer.scalar(-FLT_MAX)});
  return with_rank(y, kernel.size() + 2);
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
  // One slope for each channel, which ONNX broadcasts from the right.
  const Tensor& slopes = layer.stored(1);
  if (slopes.count() != 1 && x.rank.value_or(0) < 2)
    layer.lack({"prelu on a value of unknown rank"});
  Shape shape(slopes.count() == 1 ? 1 : x.rank.value_or(2) - 1, 1);
  shape[0] = slopes.count();
  return layer.emit("PRelu", {x, layer.constant(slopes.reshaped(shape))});
}

Operand softmax_over(const Layer& layer, const char* op, const Operand& x, int64_t axis) {
  return layer.emit(op, {x}, {{"axis", Attribute::of_int(axis)}});
}

Operand softmax(const Layer& layer, const char* op) {
  if (layer.settings.flag("use_length", false)) layer.lack({"use_length"});
  const double temperature = layer.settings.real("temperature", 1);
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
  return with_rank(layer.emit("Reshape", {flat, layer.emit("Shape", {x})}), x.rank);
}

Operand dropout(const Layer& layer) {
  if (layer.settings.text("mode", "training") == "always") layer.lack({"the mode \"always\""});
  return layer.input(0);
}

}  // namespace

void declare_layers(Translators& table) {
  table.add("Activation", activation);
  table.add("BatchNorm BatchNorm_v1 CuDNNBatchNorm", batch_norm);
  table.add("Convolution Convolution_v1", convolution);
  table.add("Dropout", dropout);
  table.add("Flatten flatten", [](const Layer& layer) { return flattened(layer, layer.input(0)); });
  table.add("FullyConnected", fully_connected);
  table.add("LeakyReLU", leaky_relu);
  table.add("LinearRegressionOutput MAERegressionOutput SVMOutput",
            [](const Layer& layer) { return layer.emit("Identity", {layer.input(0)}); });
  table.add("LogisticRegressionOutput",
            [](const Layer& layer) { return layer.emit("Sigmoid", {layer.input(0)}); });
  table.add("Pooling", pooling);
  table.add("SoftmaxActivation", [](const Layer& layer) {
    return softmax_over(layer, "Softmax", layer.input(0),
                        layer.settings.text("mode", "instance") == "channel" ? 1 : -1);
  });
  table.add("SoftmaxOutput Softmax", softmax_output);
  table.add("log_softmax", [](const Layer& layer) { return softmax(layer, "LogSoftmax"); });
  table.add("softmax", [](const Layer& layer) { return softmax(layer, "Softmax"); });
}

}  // namespace ferry::formats::mxnet
