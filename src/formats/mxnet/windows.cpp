// Convolution, pooling and resizing.
#include <cfloat>

#include "formats/mxnet/translators.h"

namespace ferry::formats::mxnet {
namespace {

Attributes filter_settings(const Layer& layer, const Ints& kernel, const Ints& pad) {
  return {{"kernel_shape", Attribute::of_ints(kernel)},
          {"strides", Attribute::of_ints(per_axis(layer, "stride", kernel.size(), 1))},
          {"dilations", Attribute::of_ints(per_axis(layer, "dilate", kernel.size(), 1))},
          {"pads", Attribute::of_ints(joined(pad, pad))},
          {"group", Attribute::of_int(layer.settings.integer("num_group", 1))}};
}

Operand convolution(const Layer& layer) {
  layer.check_outputs("num_filter");
  const Ints kernel = layer.settings.tuple("kernel");
  return with_channels_first(layer, [&](const Operand& x, const Ints& order) {
    Operands inputs{x, transposed(layer, layer.parameter(1), order)};
    if (!layer.settings.flag("no_bias", false)) inputs.push_back(layer.parameter(2));
    return with_rank(
        layer.emit("Conv", inputs,
                   filter_settings(layer, kernel, per_axis(layer, "pad", kernel.size(), 0))),
        kernel.size() + 2);
  });
}

Operand deconvolution(const Layer& layer) {
  if (!starts_with(layer.settings.text("layout", "NC"), "NC")) layer.lack({"channels last"});
  const Ints kernel = layer.settings.tuple("kernel");
  const Ints target = per_axis(layer, "target_shape", kernel.size(), 0);
  const bool has_target = target != Ints(kernel.size(), 0);
  const Ints none(kernel.size(), 0);
  Attributes settings =
      filter_settings(layer, kernel, has_target ? none : per_axis(layer, "pad", kernel.size(), 0));
  // ONNX, too, takes the larger half of any excess from the start.
  settings[has_target ? "output_shape" : "output_padding"] =
      Attribute::of_ints(has_target ? target : per_axis(layer, "adj", kernel.size(), 0));
  Operands inputs{layer.input(0), layer.parameter(1)};
  if (!layer.settings.flag("no_bias", true)) inputs.push_back(layer.parameter(2));
  return with_rank(layer.emit("ConvTranspose", inputs, settings), kernel.size() + 2);
}

// The meaning of MXNet's pooling changed twice, and its sizes round in ways that ONNX's do not.
// Where ONNX has no match, padding is made real and the window is left to fit.
class Pooling {
 public:
  explicit Pooling(const Layer& layer)
      : layer_(layer),
        kernel_(layer.settings.tuple("kernel")),
        stride_(per_axis(layer, "stride", kernel_.size(), 1)),
        pad_(per_axis(layer, "pad", kernel_.size(), 0)),
        none_(kernel_.size(), 0),
        extra_(none_),
        pads_with_zeros_(layer.op() == "Pooling_v1" || layer.version() <= 903) {
    const std::string convention = layer.settings.text("pooling_convention", "valid");
    if (convention != "valid" && convention != "full")
      layer.lack({"the convention ", quote(convention)});
    const bool is_oldest = layer.version() == 0 && !layer.settings.has("pooling_convention") &&
                           stride_ != Ints(kernel_.size(), 1) && layer.rounds_old_pooling_up();
    for (size_t i = 0; i < kernel_.size(); ++i) {
      extra_[i] = convention == "full" ? stride_[i] - 1
                  : is_oldest          ? std::min(stride_[i], kernel_[i]) - 1
                                       : 0;
      may_be_empty_ = may_be_empty_ || pad_[i] + extra_[i] >= kernel_[i];
    }
  }

  Operand maximum(const Operand& x) const {
    const Operand base = pads_with_zeros_ ? padded(x, pad_, none_, 0) : x;
    const Ints& pad = pads_with_zeros_ ? none_ : pad_;
    // A window wholly in the padding gives the lowest float.
    return may_be_empty_ ? pool("MaxPool", padded(base, pad, extra_, -FLT_MAX), none_, none_)
                         : pool("MaxPool", base, pad, extra_);
  }

  Operand mean(const Operand& x) const {
    if (pads_with_zeros_) return window_mean(x);
    const bool counts_padding = layer_.settings.flag("count_include_pad", true);
    if (!may_be_empty_ && (!counts_padding || extra_ == none_))
      return pool("AveragePool", x, pad_, extra_, counts_padding);
    if (!may_be_empty_) return pool("AveragePool", padded(x, pad_, none_, 0), none_, extra_);
    const Operand ones = filled(
        layer_, concatenated(layer_, {layer_.ints({1, 1}), shape_of(layer_, x, 2)}, 0), 1, x.rank);
    const Operand counted =
        padded(padded(ones, pad_, none_, counts_padding ? 1 : 0), none_, extra_, 0);
    // A window with nothing to count gives 0.
    const Operand share =
        layer_.emit("Max", {pool("AveragePool", counted, none_, none_), layer_.scalar(FLT_MIN)});
    return layer_.emit("Div", {window_mean(x), share});
  }

  Operand sum(const Operand& x) const {
    return layer_.emit(
        "Mul", {window_mean(x), layer_.scalar(static_cast<double>(element_count(kernel_)))});
  }

 private:
  Ints widened(Ints pad, const Ints& extra) const {
    for (size_t i = 0; i < kernel_.size(); ++i) pad[i] += extra[i];
    return pad;
  }

  Operand padded(const Operand& x, const Ints& pad, const Ints& extra, double value) const {
    if (pad == none_ && extra == none_) return x;
    return layer_.emit(
        "Pad", {x, layer_.ints(joined(joined({0, 0}, pad), joined({0, 0}, widened(pad, extra)))),
                layer_.scalar(value)});
  }

  Operand pool(const char* op, const Operand& x, const Ints& pad, const Ints& extra,
               bool counts_padding = false) const {
    Attributes settings{{"kernel_shape", Attribute::of_ints(kernel_)},
                        {"strides", Attribute::of_ints(stride_)},
                        {"pads", Attribute::of_ints(joined(pad, widened(pad, extra)))}};
    if (counts_padding) settings["count_include_pad"] = Attribute::of_int(1);
    return with_rank(layer_.emit(op, {x}, settings), kernel_.size() + 2);
  }

  // The sum over the window, divided by the whole kernel.
  Operand window_mean(const Operand& x) const {
    return pool("AveragePool", padded(x, pad_, extra_, 0), none_, none_);
  }

  const Layer& layer_;
  Ints kernel_, stride_, pad_, none_;
  Ints extra_;  // after the padding, so that sizes round up
  bool pads_with_zeros_;
  bool may_be_empty_ = false;
};

Operand pool_channels_first(const Layer& layer, const Operand& x) {
  const std::string type = layer.settings.text("pool_type", "max");
  const bool global = layer.settings.flag("global_pool", false);
  if (type == "max") return global ? layer.emit("GlobalMaxPool", {x}) : Pooling(layer).maximum(x);
  if (type == "avg") return global ? layer.emit("GlobalAveragePool", {x}) : Pooling(layer).mean(x);
  const auto sum = [&](const Operand& terms) {
    return global ? reduced(layer, "ReduceSum", terms,
                            sliced(layer, all_axes(layer, x), layer.ints({2}),
                                   layer.ints({INT32_MAX}), {0}))
                  : Pooling(layer).sum(terms);
  };
  const int64_t p = type == "sum" ? 1 : type == "lp" ? layer.settings.integer("p_value", 2) : 0;
  if (p < 1) layer.lack({"the type ", quote(type)});
  if (p == 1) return sum(x);
  // No absolute values are taken, so a sum of cubes keeps its sign.
  const Operand total = sum(layer.emit("Pow", {x, layer.scalar(static_cast<double>(p))}));
  return layer.emit("Mul", {layer.emit("Sign", {total}),
                            layer.emit("Pow", {layer.emit("Abs", {total}),
                                               layer.scalar(1.0 / static_cast<double>(p))})});
}

Operand resized(const Layer& layer, const Operand& x, const Operand& sides, const char* mode,
                const char* coordinates) {
  const Operand sizes = concatenated(layer, {shape_of(layer, x, 0, 2), sides}, 0);
  return with_rank(
      layer.emit("Resize", {x, {}, {}, sizes},
                 {{"mode", Attribute::of_string(mode)},
                  {"nearest_mode", Attribute::of_string("floor")},
                  {"coordinate_transformation_mode", Attribute::of_string(coordinates)}}),
      4);
}

Operand upsampling(const Layer& layer) {
  const int64_t scale = layer.settings.integer("scale", 1);
  if (layer.settings.text("sample_type") == "bilinear") {
    const Shape& weights = layer.stored(1).shape();
    return with_rank(layer.emit("ConvTranspose", {layer.input(0), layer.parameter(1)},
                                {{"strides", Attribute::of_ints({scale, scale})},
                                 {"pads", Attribute::of_ints(Ints(4, scale / 2))},
                                 {"group", Attribute::of_int(weights.empty() ? 0 : weights[0])}}),
                     4);
  }
  const Operand sides =
      layer.emit("Mul", {shape_of(layer, layer.input(0), 2), layer.ints({scale})});
  Operands parts = all_inputs(layer);
  for (Operand& part : parts) part = resized(layer, part, sides, "nearest", "asymmetric");
  return layer.settings.text("multi_input_mode", "concat") == "sum" ? layer.emit("Sum", parts)
                                                                    : concatenated(layer, parts, 1);
}

Operand bilinear_resize(const Layer& layer) {
  const std::string mode = layer.settings.text("mode", "size");
  if (mode != "size" && mode != "like") layer.lack({"the mode ", quote(mode)});
  const Operand x = layer.input(0);
  const auto side = [&](int64_t axis, const char* scale, const char* size) {
    if (mode == "like") return size_at(layer, layer.input(1), axis);
    if (!layer.settings.has(scale)) return layer.ints({layer.settings.integer(size, 1)});
    return cast_to(layer,
                   layer.emit("Mul", {cast_to(layer, size_at(layer, x, axis), DType::f32),
                                      layer.scalar(layer.settings.real(scale))}),
                   DType::i64);
  };
  const Operand sides =
      concatenated(layer, {side(2, "scale_height", "height"), side(3, "scale_width", "width")}, 0);
  return resized(layer, x, sides, "linear",
                 layer.settings.flag("align_corners", true) ? "align_corners" : "half_pixel");
}

Operand crop(const Layer& layer) {
  const Operand x = layer.input(0);
  const Operand sides = layer.input_count() > 1 ? shape_of(layer, layer.input(1), 2)
                                                : layer.ints(per_axis(layer, "h_w", 2, 0));
  const Operand starts =
      layer.settings.flag("center_crop", false)
          ? layer.emit("Div", {layer.emit("Sub", {shape_of(layer, x, 2), sides}), layer.ints({2})})
          : layer.ints(per_axis(layer, "offset", 2, 0));
  return with_rank(sliced(layer, x, starts, layer.emit("Add", {starts, sides}), {2, 3}), 4);
}

}  // namespace

void declare_windows(Translators& table) {
  table.add("Convolution Convolution_v1", convolution);
  table.add("Crop", crop);
  table.add("Deconvolution", deconvolution);
  table.add("Pooling Pooling_v1", [](const Layer& layer) {
    return with_channels_first(
        layer, [&](const Operand& x, const Ints&) { return pool_channels_first(layer, x); });
  });
  table.add("UpSampling", upsampling);
  table.add("_contrib_AdaptiveAvgPooling2D", [](const Layer& layer) {
    if (per_axis(layer, "output_size", 2, 1) != Ints{1, 1}) layer.lack({"a size other than 1"});
    return layer.emit("GlobalAveragePool", {layer.input(0)});
  });
  table.add("_contrib_BilinearResize2D", bilinear_resize);
}

}  // namespace ferry::formats::mxnet
