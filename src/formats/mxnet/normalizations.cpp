#include "formats/mxnet/translators.h"

namespace ferry::formats::mxnet {
namespace {

Attributes with_epsilon(const Layer& layer, double fallback) {
  return {{"epsilon", Attribute::of_real(layer.settings.real("eps", fallback))}};
}

Operand scaled_along(const Layer& layer, const Operand& x, const Operand& scale,
                     const Operand& shift, int64_t axis) {
  return layer.emit("Add", {layer.emit("Mul", {x, along_axis(layer, scale, x, axis)}),
                            along_axis(layer, shift, x, axis)});
}

Operand root_of(const Layer& layer, const Operand& x, double epsilon) {
  return layer.emit("Sqrt",
                    {layer.emit("Add", {x, layer.scalar(layer.settings.real("eps", epsilon))})});
}

Operand batch_norm(const Layer& layer) {
  const Operand x = layer.input(0);
  // Before 0.9 the statistics are not listed as inputs.
  const auto statistic = [&](size_t input, const char* suffix) {
    return layer.input_count() > 3 ? layer.parameter(input)
                                   : layer.constant(layer.stored(layer.name() + suffix));
  };
  const Operand beta = layer.parameter(2);
  const Operand gamma = layer.settings.flag("fix_gamma", true)
                            ? filled(layer, shape_of(layer, beta), 1, 1)
                            : layer.parameter(1);
  const Operand mean = statistic(3, "_moving_mean");
  const Operand variance = statistic(4, "_moving_var");
  const int64_t axis = layer.settings.integer("axis", 1);
  if (axis == 1 || x.rank == 1 - axis)
    return layer.emit("BatchNormalization", {x, gamma, beta, mean, variance},
                      with_epsilon(layer, 1e-3));
  const Operand scale = layer.emit("Div", {gamma, root_of(layer, variance, 1e-3)});
  return scaled_along(layer, x, scale, layer.emit("Sub", {beta, layer.emit("Mul", {mean, scale})}),
                      axis);
}

Operand layer_norm(const Layer& layer) {
  const Operand x = layer.input(0);
  const int64_t axis = layer.settings.integer("axis", -1);
  if (axis == -1 || x.rank == axis + 1)
    return layer.emit("LayerNormalization", {x, layer.parameter(1), layer.parameter(2)},
                      with_epsilon(layer, 1e-5));
  const Operand axes = layer.ints({axis});
  const Operand centred = layer.emit("Sub", {x, reduced(layer, "ReduceMean", x, axes)});
  const Operand variance =
      reduced(layer, "ReduceMean", layer.emit("Mul", {centred, centred}), axes);
  return scaled_along(layer, layer.emit("Div", {centred, root_of(layer, variance, 1e-5)}),
                      layer.parameter(1), layer.parameter(2), axis);
}

// MXNet 1 has one scale for each group.
Operand group_norm(const Layer& layer) {
  const Operand x = layer.input(0);
  const Operand groups =
      reshaped(layer, x, layer.ints({0, layer.settings.integer("num_groups", 1), -1}), 3);
  return reshaped_like(
      layer,
      layer.emit("InstanceNormalization", {groups, layer.parameter(1), layer.parameter(2)},
                 with_epsilon(layer, 1e-5)),
      x);
}

Operand l2_normalization(const Layer& layer) {
  const Operand x = layer.input(0);
  const std::string mode = layer.settings.text("mode", "instance");
  const Operand axes = sliced(layer, all_axes(layer, x), layer.ints({mode == "spatial" ? 2 : 1}),
                              layer.ints({mode == "channel" ? 2 : INT32_MAX}), {0});
  const Operand squares = reduced(layer, "ReduceSumSquare", x, axes);
  // In 0.7, which had no modes, epsilon stood outside the root.
  const bool is_oldest = layer.version() == 0 && !layer.settings.has("mode");
  return layer.emit(
      "Div", {x, is_oldest ? layer.emit("Add", {layer.emit("Sqrt", {squares}),
                                                layer.scalar(layer.settings.real("eps", 1e-10))})
                           : root_of(layer, squares, 1e-10)});
}

Operand local_response(const Layer& layer) {
  return layer.emit("LRN", {layer.input(0)},
                    {{"size", Attribute::of_int(layer.settings.integer("nsize", 0))},
                     {"alpha", Attribute::of_real(layer.settings.real("alpha", 1e-4))},
                     {"beta", Attribute::of_real(layer.settings.real("beta", 0.75))},
                     {"bias", Attribute::of_real(layer.settings.real("knorm", 2))}});
}

}  // namespace

void declare_normalizations(Translators& table) {
  table.add("BatchNorm BatchNorm_v1 CuDNNBatchNorm _contrib_SyncBatchNorm", batch_norm);
  table.add("GroupNorm", group_norm);
  table.add("InstanceNorm", [](const Layer& layer) {
    return layer.emit("InstanceNormalization",
                      {layer.input(0), layer.parameter(1), layer.parameter(2)},
                      with_epsilon(layer, 1e-3));
  });
  table.add("L2Normalization", l2_normalization);
  table.add("LayerNorm", layer_norm);
  table.add("LRN", local_response);
}

}  // namespace ferry::formats::mxnet
