// A pooling's gradient operator has the pooling's settings, and its input's shape as `image_shape`.
// It takes the output's gradient. That of MaxPool also takes the input, to find the maxima again.
#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "ops/training/layers.h"

namespace ferry::ops::training {
namespace {

Attributes pool_settings(const Call& call) {
  Attributes settings = call.node.attributes;
  settings.erase("storage_order");
  settings["image_shape"] = Attribute::of_ints(call.shape(0));
  return settings;
}

Types infer_pool_gradient(const Call& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) call.require_float(i);
  const Window window = pool_gradient_window(call);
  const Shape image = call.node.integers("image_shape");
  if (call.shape(0) != window.output_shape(image[0], image[1]) ||
      (call.has(1) && call.shape(1) != image))
    misfit({"Its inputs do not suit an image of shape ", format_shape(image), "."});
  return {{call.inputs[0].dtype(), image}};
}

void run_pool_gradient(const Call& call, const Outputs& out) {
  const Window window = pool_gradient_window(call);
  const int64_t planes = size_between(call.shape(0), 0, 2);
  const int64_t in_plane = out[0].count() / planes;
  const int64_t out_plane = call.inputs[0].count() / planes;
  const int64_t least_counted =
      call.node.integer("count_include_pad", 0) != 0 ? Window::kInPadding : 0;
  std::fill_n(out[0].data<double>(), out[0].count(), 0);
  Ints offsets;
  for (int64_t position = 0; position < out_plane; ++position, progress::beat()) {
    window.locate_taps(position, offsets);
    const auto cells = static_cast<double>(std::count_if(
        offsets.begin(), offsets.end(), [&](int64_t offset) { return offset >= least_counted; }));
    for (int64_t plane = 0; plane < planes; ++plane) {
      const double gradient = call.inputs[0].data<double>()[plane * out_plane + position];
      double* target = out[0].data<double>() + plane * in_plane;
      if (call.has(1)) {
        const int64_t best =
            offset_of_largest(call.inputs[1].data<double>() + plane * in_plane, offsets);
        if (best >= 0) target[best] += gradient;
        continue;
      }
      for (const int64_t offset : offsets) {
        if (offset >= 0) target[offset] += gradient / cells;
      }
    }
  }
}

}  // namespace

int64_t offset_of_largest(const double* plane, const Ints& offsets) {
  int64_t best = -1;
  for (const int64_t offset : offsets) {
    if (offset >= 0 && (best < 0 || plane[offset] > plane[best] || std::isnan(plane[offset])))
      best = offset;
  }
  return best;
}

Window pool_gradient_window(const Call& call) {
  return window_over(call.node.integers("image_shape"), call.node, window_of);
}

Gradient::Values max_pool_gradient(const Call& call, Gradient& g) {
  return {g.step("ferry.MaxPoolGradient", {g.incoming(), g.operand(0)}, pool_settings(call))};
}

Gradient::Values average_pool_gradient(const Call& call, Gradient& g) {
  return {g.step("ferry.AveragePoolGradient", {g.incoming()}, pool_settings(call))};
}

// sign(x) |x|^(p - 1) / y^(p - 1), over the windows that hold x. A window of zeros gives none.
Gradient::Values lp_pool_gradient(const Call& call, Gradient& g) {
  const Window window = window_of(call);
  const Gradient::Value power = g.real(static_cast<double>(call.node.integer("p", 2)) - 1);
  const Gradient::Value share = g.step(
      "Where", {g.step("Greater", {g.result(), g.real(0)}),
                g.step("Div", {g.incoming(), g.step("Pow", {g.result(), power})}), g.real(0)});
  Shape filters{call.shape(0)[1], 1};
  for (const WindowAxis& axis : window.axes) filters.push_back(axis.kernel);
  const Gradient::Value ones = g.stretched_to(g.number(1), {}, filters);
  const Gradient::Value slope = g.step(
      "Mul",
      {g.step("Sign", {g.operand(0)}), g.step("Pow", {g.step("Abs", {g.operand(0)}), power})});
  return {g.step("Mul", {spread_gradient(g, share, ones, window, filters[0]), slope})};
}

void declare_after_max_pool(Table& table) {
  table.push_back({"ferry.MaxPoolGradient",
                   1,
                   {2, 2},
                   "auto_pad ceil_mode dilations image_shape kernel_shape pads strides",
                   Kind::computes,
                   infer_pool_gradient,
                   run_pool_gradient});
  table.push_back(
      {"ferry.AveragePoolGradient",
       1,
       {1, 1},
       "auto_pad ceil_mode count_include_pad dilations image_shape kernel_shape pads strides",
       Kind::computes,
       infer_pool_gradient,
       run_pool_gradient});
}

}  // namespace ferry::ops::training
