// Conv and ConvTranspose are each other's gradient for the input. ferry.ConvWeightGradient takes a
// convolution's input and its output's gradient, and gives the gradient of the filters.
#include <algorithm>

#include "core/strided.h"
#include "ops/linear_algebra.h"
#include "ops/training/layers.h"

namespace ferry::ops::training {
namespace {

// How far the last window reaches past the input. Negative if it stops short.
int64_t overhang(const WindowAxis& axis) {
  return axis.source(axis.output - 1, axis.kernel - 1) + 1 - axis.input;
}

Attributes settings_of(const Window& window, int64_t groups) {
  const size_t rank = window.axes.size();
  Ints kernel, strides, dilations, pads(2 * rank);
  for (size_t i = 0; i < rank; ++i) {
    const WindowAxis& axis = window.axes[i];
    kernel.push_back(axis.kernel);
    strides.push_back(axis.stride);
    dilations.push_back(axis.dilation);
    pads[i] = axis.pad_before;
    pads[rank + i] = std::max<int64_t>(overhang(axis), 0);
  }
  return {{"kernel_shape", Attribute::of_ints(kernel)},
          {"strides", Attribute::of_ints(strides)},
          {"dilations", Attribute::of_ints(dilations)},
          {"pads", Attribute::of_ints(pads)},
          {"group", Attribute::of_int(groups)}};
}

Gradient::Value bias_gradient(const Call& call, Gradient& g) {
  Ints others = first_axes(call.shape(0).size());
  others.erase(others.begin() + 1);
  return g.shaped(g.reduce("ReduceSum", g.incoming(), others, false), call.shape(2));
}

Types infer_filter_gradient(const Call& call) {
  call.require_float(0);
  call.require_float(1);
  const Window window = filter_gradient_window(call);
  const int64_t groups = call.node.integer("group", 1);
  if (call.shape(0)[0] != call.shape(1)[0] || groups < 1 || call.shape(0)[1] % groups != 0 ||
      call.shape(1)[1] % groups != 0)
    misfit({"Its inputs differ in their examples, or do not form ", groups, " groups."});
  Shape shape{call.shape(1)[1], call.shape(0)[1] / groups};
  for (const WindowAxis& axis : window.axes) shape.push_back(axis.kernel);
  return {{call.inputs[0].dtype(), shape}};
}

// Unfolds a few output positions at a time into columns, and multiplies their gradients with them.
void run_filter_gradient(const Call& call, const Outputs& out) {
  constexpr int64_t kPositions = 32;
  const Window window = filter_gradient_window(call);
  const int64_t groups = call.node.integer("group", 1);
  const int64_t filters = call.shape(1)[1] / groups;
  const int64_t channels = call.shape(0)[1] / groups;
  const int64_t depth = channels * window.taps;
  const int64_t in_plane = size_between(call.shape(0), 2, call.shape(0).size());
  const int64_t out_plane = size_between(call.shape(1), 2, call.shape(1).size());
  std::fill_n(out[0].data<double>(), out[0].count(), 0);

  std::vector<Ints> offsets(kPositions);
  std::vector<double> patches(depth * kPositions);
  std::vector<double> gradients(filters * kPositions);
  std::vector<double> sums(filters * depth);
  for (int64_t first = 0; first < out_plane; first += kPositions) {
    const int64_t count = std::min(kPositions, out_plane - first);
    for (int64_t i = 0; i < count; ++i) window.locate_taps(first + i, offsets[i]);
    for (int64_t part = 0; part < call.shape(0)[0] * groups; ++part) {
      for (int64_t term = 0; term < depth; ++term) {
        const double* plane =
            call.inputs[0].data<double>() + (part * channels + term / window.taps) * in_plane;
        for (int64_t i = 0; i < count; ++i) {
          const int64_t offset = offsets[i][term % window.taps];
          patches[term * count + i] = offset < 0 ? 0 : plane[offset];
        }
      }
      gather_strided(call.inputs[1].data<double>() + part * filters * out_plane + first,
                     {out_plane, 1}, gradients.data(), {filters, count}, sizeof(double));
      multiply_transposed(gradients.data(), patches.data(), sums.data(), filters, depth, count,
                          depth);
      double* total = out[0].data<double>() + part % groups * filters * depth;
      for (const double sum : sums) *total++ += sum;
    }
  }
}

}  // namespace

Window filter_gradient_window(const Call& call) {
  Window window = window_over(call.shape(0), call.node, window_settings);
  if (call.shape(1).size() != call.shape(0).size()) misfit({"Its inputs differ in their axes."});
  for (size_t i = 0; i < window.axes.size(); ++i) window.axes[i].output = call.shape(1)[i + 2];
  return window;
}

Gradient::Value spread_gradient(Gradient& g, const Gradient::Value& gradient,
                                const Gradient::Value& weights, const Window& window,
                                int64_t groups) {
  Attributes settings = settings_of(window, groups);
  Ints unread;
  for (const WindowAxis& axis : window.axes)
    unread.push_back(std::max<int64_t>(-overhang(axis), 0));
  settings["output_padding"] = Attribute::of_ints(unread);
  return g.step("ferry.ConvInputGradient", {gradient, weights}, std::move(settings));
}

Gradient::Values conv_gradient(const Call& call, Gradient& g) {
  const Window window = window_of(call);
  const int64_t groups = call.node.integer("group", 1);
  Gradient::Values all(3);
  if (g.needs(2)) all[2] = bias_gradient(call, g);
  if (g.needs(1)) {
    all[1] = g.step("ferry.ConvWeightGradient", {g.operand(0), g.incoming()},
                    settings_of(window, groups));
  }
  if (g.needs(0)) all[0] = spread_gradient(g, g.incoming(), g.operand(1), window, groups);
  return all;
}

Gradient::Values transposed_conv_gradient(const Call& call, Gradient& g) {
  const Window window = mirrored_window(call);
  const Attributes settings = settings_of(window, call.node.integer("group", 1));
  Gradient::Values all(3);
  if (g.needs(2)) all[2] = bias_gradient(call, g);
  if (g.needs(1))
    all[1] = g.step("ferry.ConvWeightGradient", {g.incoming(), g.operand(0)}, settings);
  if (!g.needs(0)) return all;
  all[0] = g.step("Conv", {g.incoming(), g.operand(1)}, settings);
  // An output that was extended by a whole stride has room for more windows than there were.
  for (size_t i = 0; i < window.axes.size(); ++i) {
    const WindowAxis& axis = window.axes[i];
    if (-overhang(axis) >= axis.stride)
      all[0] = g.slice(all[0], static_cast<int64_t>(i) + 2, 0, axis.output);
  }
  return all;
}

void declare_after_conv(Table& table) {
  table.push_back({"ferry.ConvWeightGradient",
                   1,
                   {2, 2},
                   "dilations group kernel_shape pads strides",
                   Kind::computes,
                   infer_filter_gradient,
                   run_filter_gradient});
}

// It is a ConvTranspose, but a device may round its small results as coarsely as their neighbours.
void declare_after_transposed_conv(Table& table) {
  table.push_back(Operator(table.back()));
  table.back().name = "ferry.ConvInputGradient";
}

}  // namespace ferry::ops::training
