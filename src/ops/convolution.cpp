#include <algorithm>

#include "ops/families.h"
#include "ops/linear_algebra.h"
#include "ops/training/layers.h"
#include "ops/window.h"

namespace ferry::ops {
namespace {

Types infer_conv(const Call& call) {
  const Window window = window_of(call);
  call.require_float(0);
  call.require_float(1);
  const Shape& weights = call.shape(1);
  const int64_t groups = call.node.integer("group", 1);
  if (call.inputs[1].count() == 0 || groups < 1 || weights[0] % groups != 0) {
    fail(ErrorKind::format,
         {"Its weights, of shape ", format_shape(weights), ", do not form ", groups, " groups."});
  }
  if (call.shape(0)[1] != weights[1] * groups) {
    misfit({"It needs ", weights[1] * groups, " on the channel axis, but got ", call.shape(0)[1],
            "."});
  }
  if (call.has(2)) {
    call.require_float(2);
    if (call.inputs[2].count() != weights[0])
      fail(ErrorKind::format, {"Its bias does not match its weights."});
  }
  return {{call.inputs[0].dtype(), window.output_shape(call.shape(0)[0], weights[0])}};
}

// Unfolds a few output positions at a time into rows, and multiplies the filters with them.
void run_conv(const Call& call, const Outputs& out) {
  constexpr int64_t kPositions = 32;
  const Window window = window_of(call);
  const int64_t groups = call.node.integer("group", 1);
  const int64_t filters = call.shape(1)[0] / groups;
  const int64_t channels = call.shape(1)[1];
  const int64_t depth = channels * window.taps;
  const int64_t in_plane = size_between(call.shape(0), 2, call.shape(0).size());
  const int64_t out_plane = size_between(out[0].shape(), 2, call.shape(0).size());
  auto* y = out[0].data<double>();

  std::vector<Ints> offsets(kPositions);
  std::vector<double> patches(kPositions * depth);
  for (int64_t first = 0; first < out_plane; first += kPositions) {
    const int64_t count = std::min(kPositions, out_plane - first);
    for (int64_t i = 0; i < count; ++i) window.locate_taps(first + i, offsets[i]);
    for (int64_t part = 0; part < call.shape(0)[0] * groups; ++part) {
      double* patch = patches.data();
      for (int64_t i = 0; i < count; ++i) {
        for (int64_t channel = 0; channel < channels; ++channel) {
          const double* plane =
              call.inputs[0].data<double>() + (part * channels + channel) * in_plane;
          for (const int64_t offset : offsets[i]) *patch++ = offset < 0 ? 0 : plane[offset];
        }
      }
      multiply_transposed(call.inputs[1].data<double>() + part % groups * filters * depth,
                          patches.data(), y + part * filters * out_plane + first, filters, count,
                          depth, out_plane);
    }
  }
  if (!call.has(2)) return;
  for (int64_t plane = 0; plane < out[0].count() / out_plane; ++plane) {
    const double bias = call.inputs[2].data<double>()[plane % (filters * groups)];
    for (int64_t i = 0; i < out_plane; ++i) *y++ += bias;
  }
}

}  // namespace

void declare_convolution(Table& table) {
  table.push_back({"Conv",
                   1,
                   {2, 3},
                   "auto_pad dilations group kernel_shape pads strides",
                   Kind::computes,
                   infer_conv,
                   run_conv,
                   [](const Call& call, size_t) { return carry_filters(call, window_of(call)); }});
  table.back().implied_input = [](const Node& node, const Shape& weight) -> std::optional<Shape> {
    if (weight.size() <= 2) return std::nullopt;
    Shape shape(weight.size(), kOpenSize);
    shape[1] = weight[1] * std::clamp<int64_t>(node.integer("group", 1), 0, weight[0]);
    return shape;
  };
  table.back().gradient = training::conv_gradient;
  training::declare_after_conv(table);
}

}  // namespace ferry::ops
