// Layers that centre and scale.
#include <algorithm>
#include <cmath>

#include "formats/keras/translators.h"

namespace ferry::formats::keras {
namespace normalizations {

constexpr double kEpsilon = 1e-3;

Attributes with_epsilon(const Call& call) {
  return {{"epsilon", Attribute::of_real(call.real("epsilon", kEpsilon))}};
}

Ints axes_of(const Call& call, const Flow& x) {
  const Json& setting = call.argument("axis", 1);
  return call.axes(x, setting.is_null() ? Json(-1) : setting);
}

// The sizes of `x` on the given axes, and 1 on the others.
Shape sizes_along(const Call& call, const Flow& x, const Ints& axes) {
  const Shape whole = call.net.shape_of(x);
  Shape shape(whole.size(), 1);
  for (const int64_t axis : axes) shape[axis] = whole[axis];
  if (!is_fixed(shape)) fail(ErrorKind::format, {"It has weights along an axis of open size."});
  return shape;
}

// Versions of Keras keep such a weight with or without its axes of size 1.
Value weight_as(const Call& call, const char* role, size_t index, const Shape& shape) {
  if (index >= call.layer.weights.size()) fail_weight_count(call.layer, index + 1, index);
  const Tensor& stored = call.stored(index, call.layer.weights[index].shape());
  return call.net.weight(role, stored.reshaped(shape));
}

bool has_scale(const Layer& layer) {
  return layer.flag("scale", true) || layer.flag("rms_scaling");
}
bool has_shift(const Layer& layer) {
  return layer.flag("center", true) && !layer.flag("rms_scaling");
}

WeightCounts affine_counts(const Layer& layer) {
  return {(has_scale(layer) ? 1U : 0U) + (has_shift(layer) ? 1U : 0U)};
}

Value filled(Network& net, const Shape& shape, double number) {
  return net.step("Expand", {net.number(number), net.integers(shape)});
}

// Gamma and beta. One that the layer lacks changes nothing.
Values affine_weights(const Call& call, const Shape& shape) {
  const bool scales = has_scale(call.layer);
  return {scales ? weight_as(call, "gamma", 0, shape) : filled(call.net, shape, 1),
          has_shift(call.layer) ? weight_as(call, "beta", scales ? 1 : 0, shape)
                                : filled(call.net, shape, 0)};
}

Flow scaled_and_shifted(const Call& call, const Flow& x, const Ints& axes) {
  const Values weights = affine_weights(call, sizes_along(call, x, axes));
  return call.net.apply("Add", {call.net.apply("Mul", {x, weights[0]}), weights[1]});
}

// Builds on the input with its `axis` second, as operators on channels want it.
Flow with_channels_second(const Call& call,
                          const std::function<Value(const Value&, int64_t)>& build) {
  Network& net = call.net;
  const Flow x = net.floats(call.input());
  const Ints axes = axes_of(call, x);
  if (axes.size() != 1 || axes[0] == 0) call.lack({"other axes than one of channels"});
  const int64_t channels = sizes_along(call, x, axes)[axes[0]];
  if (axes[0] > 1 && axes[0] == net.rank_of(x) - 1) return {build(net.planar(x), channels), true};
  return net.swap_axes(build(net.swap_axes(net.plain(x), 1, axes[0]), channels), 1, axes[0]);
}

Flows batch(const Call& call) {
  if (call.is_training() && call.layer.flag("trainable", true)) call.lack({"`training = TRUE`"});
  return {with_channels_second(call, [&](const Value& x, int64_t channels) {
    const Values affine = affine_weights(call, {channels});
    const size_t first = affine_counts(call.layer).learned;
    return call.net.step("BatchNormalization",
                         {x, affine[0], affine[1], weight_as(call, "mean", first, {channels}),
                          weight_as(call, "variance", first + 1, {channels})},
                         with_epsilon(call));
  })};
}

Flows group(const Call& call) {
  Network& net = call.net;
  if (net.version() < 3 && !call.mask_of(call.input()).empty()) call.lack({"a mask"});
  const Flow y = with_channels_second(call, [&](const Value& x, int64_t channels) {
    const int64_t setting = call.layer["groups"].integer_or(32);
    const int64_t groups = setting == -1 ? channels : setting;
    if (groups < 1 || channels % groups != 0)
      fail(ErrorKind::format, {"Its groups do not divide its channels."});
    const Value normal = net.step(
        "InstanceNormalization",
        {net.reshape(x, {0, groups, -1}), filled(net, {groups}, 1), filled(net, {groups}, 0)},
        with_epsilon(call));
    return net.step("Reshape", {normal, net.step("Shape", {x})});
  });
  return {scaled_and_shifted(call, y, axes_of(call, y))};
}

// `x` over the root of the mean square of `spread`.
Value over_root_mean_square(Network& net, const Value& x, const Value& spread, const Ints& axes,
                            double epsilon) {
  const Value mean = net.reduce("ReduceMean", net.step("Mul", {spread, spread}), axes);
  return net.step("Div", {x, net.step("Sqrt", {net.step("Add", {mean, net.number(epsilon)})})});
}

Flows layer(const Call& call) {
  Network& net = call.net;
  const Value x = net.plain(net.floats(call.input()));
  const Ints axes = axes_of(call, x);
  if (axes.empty()) call.lack({"no axes"});
  const bool only_scales = call.flag("rms_scaling");
  if (!only_scales && axes[0] + static_cast<int64_t>(axes.size()) == net.rank_of(x)) {
    const Shape sizes = sizes_along(call, x, axes);
    const Values affine = affine_weights(call, {sizes.begin() + axes[0], sizes.end()});
    Attributes attributes = with_epsilon(call);
    attributes.merge(with_axis(axes[0]));
    return {net.step("LayerNormalization", {x, affine[0], affine[1]}, attributes)};
  }
  // Despite its name, `rms_scaling` divides by the standard deviation.
  const Value centred = net.step("Sub", {x, net.reduce("ReduceMean", x, axes)});
  const Value y = over_root_mean_square(net, only_scales ? x : centred, centred, axes,
                                        call.real("epsilon", kEpsilon));
  return {scaled_and_shifted(call, y, axes)};
}

Flows root_mean_square(const Call& call) {
  Network& net = call.net;
  const Value x = net.plain(net.floats(call.input()));
  const Ints axes = axes_of(call, x);
  const Value y = over_root_mean_square(net, x, x, axes, call.real("epsilon", 1e-6));
  return {net.step("Mul", {y, weight_as(call, "scale", 0, sizes_along(call, x, axes))})};
}

// Keras 2 bounds the sum of squares by its epsilon, and Keras 3 the length.
Flows unit(const Call& call) {
  Network& net = call.net;
  if (call.real("order", 2) != 2) call.lack({"an order other than 2"});
  const Value x = net.plain(net.floats(call.input()));
  const double epsilon = call.real("epsilon", call.layer.operation == "normalize" ? 1e-7 : 1e-12);
  const Ints axes = call.axes(x, call.argument("axis", 1));
  return {unit_length(net, x, axes, net.version() < 3 ? epsilon : epsilon * epsilon)};
}

// Only in Keras 3 does a mask go on past preprocessing.
Flows preprocessed(const Call& call, Flow y) {
  if (call.net.version() >= 3) y.mask = call.input().mask;
  return {y};
}

// Statistics that were given are settings, and those that were adapted to data are weights.
Flows adapted(const Call& call) {
  Network& net = call.net;
  const Flow x = net.floats(call.input());
  const Ints axes = call.layer["axis"].is_null() ? Ints{} : call.axes(x, call.layer["axis"]);
  const auto statistic = [&](const char* name, size_t index) {
    const bool is_given = !call.layer["mean"].is_null();
    if (!is_given && index >= call.layer.weights.size()) fail_weight_count(call.layer, 3, index);
    const Tensor values =
        is_given ? tensor_of(call.layer[name], DType::f32) : call.layer.weights[index];
    // Its axes line up with the last of the layer's.
    Shape shape(net.rank_of(x), 1);
    if (values.count() > 1) {
      Shape sizes = values.shape();
      while (sizes.size() > axes.size() && sizes[0] == 1) sizes.erase(sizes.begin());
      if (sizes.size() > axes.size()) call.lack({"statistics for other axes than its own"});
      for (size_t i = 1; i <= sizes.size(); ++i)
        shape[axes[axes.size() - i]] = sizes[sizes.size() - i];
    }
    return values.reshaped(shape).converted(DType::f32);
  };
  const Value mean = net.constant(statistic("mean", 0));
  const Tensor variance = statistic("variance", 1);
  std::vector<double> deviations = variance.to_reals();
  for (double& value : deviations) value = std::max(std::sqrt(value), 1e-7);
  const Value deviation = net.constant(Tensor::of_reals(DType::f32, variance.shape(), deviations));
  if (call.flag("invert"))
    return preprocessed(call, net.apply("Add", {net.apply("Mul", {x, deviation}), mean}));
  return preprocessed(call, net.apply("Div", {net.apply("Sub", {x, mean}), deviation}));
}

Flows rescaling(const Call& call) {
  Network& net = call.net;
  const Flow y = net.apply("Mul", {net.floats(call.input()), call.operand(call.layer["scale"])});
  const Json& offset = call.layer["offset"];
  if (!is_array(offset) && call.real("offset", 0) == 0) return preprocessed(call, y);
  return preprocessed(call, net.apply("Add", {y, call.operand(offset)}));
}

}  // namespace normalizations

Value unit_length(Network& net, const Value& x, const Ints& axes, double least) {
  const Value sum = net.reduce("ReduceSum", net.step("Mul", {x, x}), axes);
  return net.step("Div", {x, net.step("Sqrt", {net.step("Max", {sum, net.number(least)})})});
}

void declare_normalizations(Translators& table) {
  using namespace normalizations;
  const std::string affine = "axis epsilon center scale ";
  const auto batch_counts = [](const Layer& one) {
    return WeightCounts{affine_counts(one).learned, 2};
  };
  const auto adapted_counts = [](const Layer& one) {
    return WeightCounts{0, one["mean"].is_null() ? 3U : 0U};
  };
  table.add("BatchNormalization BatchNormalizationV1 BatchNormalizationV2 SyncBatchNormalization",
            {affine + "momentum synchronized fused renorm_clipping renorm_momentum", batch,
             batch_counts, true});
  table.add("LayerNormalization", {affine + "rms_scaling", layer, affine_counts, true});
  table.add("GroupNormalization", {affine + "groups", group, affine_counts, true});
  table.add("RMSNormalization",
            {"axis epsilon", root_mean_square, [](const Layer&) { return WeightCounts{1}; }});
  table.add("UnitNormalization l2_normalize normalize",
            {"axis epsilon order", unit, nullptr, true});
  table.add("Normalization", {"axis mean variance invert", adapted, adapted_counts});
  table.add("Rescaling", {"scale offset", rescaling});
}

}  // namespace ferry::formats::keras
