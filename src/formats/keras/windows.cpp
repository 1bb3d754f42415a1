// Convolutions and pooling.
#include <algorithm>

#include "formats/keras/translators.h"
#include "ops/operator.h"

namespace ferry::formats::keras {
namespace windows {

struct Geometry {
  Ints kernel;
  Ints strides;
  Ints dilations;

  int64_t span(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
};

Geometry geometry_of(const Call& call) {
  return {call.window_sizes("kernel_size", {}), call.window_sizes("strides", {1}),
          call.window_sizes("dilation_rate", {1})};
}

// "same" puts an odd cell at the end. How much it pads can depend on the size, so for an open size
// that is left to the operator.
Attributes window_attributes(const Call& call, const Value& x, const Geometry& window,
                             const std::string& padding) {
  const size_t rank = window.kernel.size();
  Attributes attributes{{"kernel_shape", Attribute::of_ints(window.kernel)},
                        {"strides", Attribute::of_ints(window.strides)}};
  if (window.dilations != Ints(rank, 1))
    attributes["dilations"] = Attribute::of_ints(window.dilations);
  if (padding == "valid") return attributes;
  if (padding != "same" && padding != "causal") call.lack({"the padding ", quote(padding)});
  const Shape shape = call.net.shape_of(x);
  Ints pads(2 * rank);
  for (size_t i = 0; i < rank; ++i) {
    const int64_t size = shape.at(i + 2);
    const int64_t stride = std::max<int64_t>(window.strides[i], 1);
    if (padding == "causal") {
      pads[i] = window.span(i) - 1;
    } else if (size == kOpenSize && stride > 1) {
      attributes["auto_pad"] = Attribute::of_string("SAME_UPPER");
      return attributes;
    } else {
      const int64_t total = std::max<int64_t>(window.span(i) - 1 - (size - 1) % stride, 0);
      pads[i] = total / 2;
      pads[rank + i] = total - pads[i];
    }
  }
  attributes["pads"] = Attribute::of_ints(pads);
  return attributes;
}

Value bias_of(const Call& call, size_t index) {
  return call.flag("use_bias", true) ? call.weight("bias", index, {kOpenSize}) : "";
}

Values conv_inputs(const Value& x, const Value& kernel, const Value& bias) {
  return bias.empty() ? Values{x, kernel} : Values{x, kernel, bias};
}

Flows convolution(const Call& call) {
  const Value x = call.image();
  const Value kernel = convolution_kernel(call, "kernel", 0, {kOpenSize, call.size("filters")});
  const Value y = convolve(call, x, kernel, bias_of(call, 1), call.layer["groups"].integer_or(1));
  return {activate(call, call.as_image(y))};
}

// The kernel ends in channels and their copies, and a channel's copies are next to each other.
Value by_channel(const Call& call, const Value& bias) {
  const Value x = call.image();
  Shape shape = call.window_sizes("kernel_size", {});
  const auto rank = static_cast<int64_t>(shape.size());
  shape.insert(shape.end(), {kOpenSize, call.layer["depth_multiplier"].integer_or(1)});
  const Tensor& stored = call.stored(0, shape);
  const int64_t channels = stored.shape()[rank];
  shape[rank] = 1;
  shape[rank + 1] *= channels;
  const Value kernel = call.net.weight("depthwise_kernel", stored, [&] {
    return permuted(stored.reshaped(shape), kernel_order(rank));
  });
  return convolve(call, x, kernel, bias, channels);
}

Flows depthwise(const Call& call) {
  return {activate(call, call.as_image(by_channel(call, bias_of(call, 1))))};
}

Flows separable(const Call& call) {
  const Value x = by_channel(call, "");
  const auto rank = static_cast<int64_t>(call.spatial_rank());
  Shape shape(rank, 1);
  shape.insert(shape.end(), {kOpenSize, call.size("filters")});
  const Tensor& stored = call.stored(1, shape);
  const Value kernel = call.net.weight("pointwise_kernel", stored,
                                       [&] { return permuted(stored, kernel_order(rank)); });
  const Value y = call.net.step("Conv", conv_inputs(x, kernel, bias_of(call, 2)));
  return {activate(call, call.as_image(y))};
}

// It undoes the shape of a convolution with the same settings, so it crops where that would pad.
Flows transposed(const Call& call) {
  const Value x = call.image();
  const Geometry window = geometry_of(call);
  const size_t rank = window.kernel.size();
  const std::string padding = call.text("padding", "valid");
  if (padding != "valid" && padding != "same") call.lack({"the padding ", quote(padding)});
  if (call.layer["groups"].integer_or(1) != 1) call.lack({"groups"});
  const bool has_extra = !call.layer["output_padding"].is_null();
  const Ints asked = call.window_sizes("output_padding", {0});
  Ints pads(2 * rank);
  Ints extra(rank);
  for (size_t i = 0; i < rank; ++i) {
    // The size of the output for an input of one cell.
    const int64_t span = window.span(i);
    const int64_t size = has_extra           ? asked[i] + (padding == "same" ? span % 2 : span)
                         : padding == "same" ? window.strides[i]
                                             : std::max(span, window.strides[i]);
    extra[i] = std::max<int64_t>(size - span, 0);
    const int64_t cropped = std::max<int64_t>(span - size, 0);
    pads[i] = cropped / 2;
    pads[rank + i] = cropped - pads[i];
  }
  Attributes attributes = window_attributes(call, x, window, "valid");
  attributes["pads"] = Attribute::of_ints(pads);
  attributes["output_padding"] = Attribute::of_ints(extra);
  const Value kernel = convolution_kernel(call, "kernel", 0, {call.size("filters"), kOpenSize});
  const Value y =
      call.net.step("ConvTranspose", conv_inputs(x, kernel, bias_of(call, 1)), attributes);
  return {activate(call, call.as_image(y))};
}

Flows pooling(const Call& call, const char* op) {
  const Value x = call.image();
  const Ints sizes = call.window_sizes("pool_size", {2});
  const Geometry window{sizes, call.window_sizes("strides", sizes), Ints(sizes.size(), 1)};
  return {call.as_image(
      call.net.step(op, {x}, window_attributes(call, x, window, call.text("padding", "valid"))))};
}

Flows global_pooling(const Call& call, bool averages) {
  Network& net = call.net;
  const Value x = call.image();
  const Value mask = averages && call.spatial_rank() == 1 ? call.mask_of(call.input()) : "";
  Value y;
  if (mask.empty()) {
    y = net.step(averages ? "GlobalAveragePool" : "GlobalMaxPool", {x});
  } else {
    const Value is_kept = net.unsqueeze(mask, {1});
    const Value sums = net.reduce("ReduceSum", net.step("Where", {is_kept, x, net.number(0)}));
    y = net.step("Div", {sums, net.reduce("ReduceSum", net.cast(is_kept, DType::f32))});
  }
  return {call.flag("keepdims") ? call.as_image(y) : Flow(net.step("Flatten", {y}))};
}

}  // namespace windows

Ints kernel_order(int64_t spatial_rank) {
  Ints order = ops::first_axes(spatial_rank);
  order.insert(order.begin(), {spatial_rank + 1, spatial_rank});
  return order;
}

Value convolution_kernel(const Call& call, const char* role, size_t index, const Shape& channels) {
  Shape shape = call.window_sizes("kernel_size", {});
  const Ints order = kernel_order(static_cast<int64_t>(shape.size()));
  shape.insert(shape.end(), channels.begin(), channels.end());
  const Tensor& stored = call.stored(index, shape);
  return call.net.weight(role, stored, [&] { return permuted(stored, order); });
}

Value convolve(const Call& call, const Value& x, const Value& kernel, const Value& bias,
               int64_t groups, bool keeps_size) {
  windows::Geometry window = windows::geometry_of(call);
  if (keeps_size) window.strides = window.dilations = Ints(window.kernel.size(), 1);
  Attributes attributes = windows::window_attributes(
      call, x, window, keeps_size ? "same" : call.text("padding", "valid"));
  if (groups != 1) attributes["group"] = Attribute::of_int(groups);
  return call.net.step("Conv", windows::conv_inputs(x, kernel, bias), attributes);
}

void declare_windows(Translators& table) {
  using namespace windows;
  const std::string shared =
      "filters kernel_size strides padding data_format dilation_rate activation use_bias groups ";
  table.add("Conv1D Conv2D Conv3D", {shared, convolution, with_bias<1>});
  table.add("Conv1DTranspose Conv2DTranspose Conv3DTranspose",
            {shared + "output_padding", transposed, with_bias<1>});
  table.add("DepthwiseConv1D DepthwiseConv2D",
            {shared + "depth_multiplier", depthwise, with_bias<1>});
  table.add("SeparableConv1D SeparableConv2D",
            {shared + "depth_multiplier", separable, with_bias<2>});
  const char* pooled = "pool_size strides padding data_format";
  table.add("MaxPooling1D MaxPooling2D MaxPooling3D",
            {pooled, [](const Call& call) { return pooling(call, "MaxPool"); }});
  table.add("AveragePooling1D AveragePooling2D AveragePooling3D",
            {pooled, [](const Call& call) { return pooling(call, "AveragePool"); }});
  table.add("GlobalMaxPooling1D GlobalMaxPooling2D GlobalMaxPooling3D",
            {"data_format keepdims", [](const Call& call) { return global_pooling(call, false); }});
  table.add("GlobalAveragePooling1D GlobalAveragePooling2D GlobalAveragePooling3D",
            {"data_format keepdims", [](const Call& call) { return global_pooling(call, true); }});
}

}  // namespace ferry::formats::keras
