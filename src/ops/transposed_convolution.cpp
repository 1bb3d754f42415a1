// ConvTranspose, which spreads each input position over the window that Conv would gather from.
#include <algorithm>

#include "core/limits.h"
#include "core/strided.h"
#include "ops/families.h"
#include "ops/linear_algebra.h"
#include "ops/training/layers.h"
#include "ops/window.h"

namespace ferry::ops {

Window mirrored_window(const Call& call) {
  Window window = window_settings(call);
  const size_t rank = window.axes.size();
  const Ints extra = call.node.integers("output_padding", Ints(rank, 0));
  const Ints asked = call.node.integers("output_shape");
  const std::string auto_pad = call.node.string("auto_pad", "NOTSET");
  const auto is_sane = [](int64_t size) { return size >= 0 && size <= limits::kElements; };
  if (extra.size() != rank || (!asked.empty() && asked.size() < rank) ||
      !std::all_of(extra.begin(), extra.end(), is_sane) ||
      !std::all_of(asked.begin(), asked.end(), is_sane))
    misfit({"Its output settings do not suit shape ", format_shape(call.shape(0)), "."});
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = window.axes[i];
    axis.output = axis.input;
    const int64_t full =
        (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1 + extra[i];
    axis.input = full - axis.pad_before - axis.pad_after;
    if (!asked.empty() || starts_with(auto_pad, "SAME")) {
      axis.input = asked.empty() ? axis.output * axis.stride : asked[asked.size() - rank + i];
      const int64_t total = std::max<int64_t>(full - axis.input, 0);
      axis.pad_before = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    }
    if (axis.input < 1 || axis.output < 1)
      misfit({"Its padding leaves nothing of shape ", format_shape(call.shape(0)), "."});
  }
  return window;
}

namespace {

Types infer_transposed_conv(const Call& call) {
  call.require_float(0);
  call.require_float(1);
  const Window window = mirrored_window(call);
  const Shape& weights = call.shape(1);
  const int64_t groups = call.node.integer("group", 1);
  if (call.inputs[1].count() == 0 || groups < 1 || weights[0] % groups != 0 ||
      (call.has(2) &&
       (!is_float(call.inputs[2].dtype()) || call.inputs[2].count() != weights[1] * groups)))
    fail(ErrorKind::format, {"Its weights, of shape ", format_shape(weights),
                             ", do not suit its groups or its bias."});
  if (call.shape(0)[1] != weights[0])
    misfit({"It needs ", weights[0], " on the channel axis, but got ", call.shape(0)[1], "."});
  Shape shape{call.shape(0)[0], weights[1] * groups};
  for (const WindowAxis& axis : window.axes) shape.push_back(axis.input);
  return {{call.inputs[0].dtype(), shape}};
}

void run_transposed_conv(const Call& call, const Outputs& out) {
  constexpr int64_t kPositions = 32;
  const Window window = mirrored_window(call);
  const int64_t groups = call.node.integer("group", 1);
  const int64_t channels = call.shape(1)[0] / groups;
  const int64_t filters = call.shape(1)[1];
  const int64_t spread = filters * window.taps;
  const int64_t in_plane = size_between(call.shape(0), 2, call.shape(0).size());
  const int64_t out_plane = size_between(out[0].shape(), 2, call.shape(0).size());
  auto* y = out[0].data<double>();
  for (int64_t plane = 0; plane < out[0].count() / out_plane; ++plane)
    std::fill_n(y + plane * out_plane, out_plane,
                call.has(2) ? call.inputs[2].data<double>()[plane % (filters * groups)] : 0);

  std::vector<double> weights(call.inputs[1].count());
  gather_strided(call.inputs[1].data(), {channels * spread, 1, spread}, weights.data(),
                 {groups, spread, channels}, sizeof(double));
  std::vector<Ints> offsets(kPositions);
  std::vector<double> pixels(kPositions * channels);
  std::vector<double> patches(kPositions * spread);
  for (int64_t first = 0; first < in_plane; first += kPositions) {
    const int64_t count = std::min(kPositions, in_plane - first);
    for (int64_t i = 0; i < count; ++i) window.locate_taps(first + i, offsets[i]);
    for (int64_t part = 0; part < call.shape(0)[0] * groups; ++part) {
      gather_strided(call.inputs[0].data<double>() + part * channels * in_plane + first,
                     {1, in_plane}, pixels.data(), {count, channels}, sizeof(double));
      multiply_transposed(pixels.data(), &weights[part % groups * spread * channels],
                          patches.data(), count, spread, channels, spread);
      const double* patch = patches.data();
      for (int64_t i = 0; i < count * filters; ++i) {
        for (const int64_t offset : offsets[i / filters]) {
          if (offset >= 0) y[(part * filters + i % filters) * out_plane + offset] += *patch;
          ++patch;
        }
      }
    }
  }
}

}  // namespace

void declare_transposed_convolution(Table& table) {
  table.push_back(
      {"ConvTranspose",
       1,
       {2, 3},
       "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
       Kind::computes,
       infer_transposed_conv,
       run_transposed_conv,
       [](const Call& call, size_t) { return carry_filters(call, mirrored_window(call)); },
       [](const Node& node) {
         return unknown_choice(node, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
       }});
  table.back().gradient = training::transposed_conv_gradient;
  training::declare_after_transposed_conv(table);
}

}  // namespace ferry::ops
