#include "ops/window.h"

#include <algorithm>

#include "core/limits.h"

namespace ferry::ops {
namespace {

Ints window_setting(const Node& node, std::string_view name, const Ints& fallback, int64_t least) {
  Ints values = node.integers(name, fallback);
  if (values.size() != fallback.size())
    misfit({"Its ", name, " setting does not suit the number of axes that it got."});
  for (const int64_t value : values) {
    if (value < least || value > limits::kWindow)
      fail(ErrorKind::format, {"Its ", name, " setting must be from ", least, " to ",
                               limits::kWindow, ", not ", value, "."});
  }
  return values;
}

void place_window(WindowAxis& axis, std::string_view auto_pad, bool ceil_mode) {
  const int64_t extent = (axis.kernel - 1) * axis.dilation + 1;
  if (auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER") {
    const int64_t needed = (ceil_div(axis.input, axis.stride) - 1) * axis.stride + extent;
    const int64_t total = std::max<int64_t>(needed - axis.input, 0);
    axis.pad_before = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    axis.pad_after = total - axis.pad_before;
  } else if (auto_pad == "VALID") {
    axis.pad_before = axis.pad_after = 0;
  } else if (auto_pad != "NOTSET") {
    fail(ErrorKind::format, {"Its auto_pad setting, ", quote(auto_pad), ", is unknown."});
  }
  const int64_t room =
      axis.input + axis.pad_before + axis.pad_after - extent + (ceil_mode ? axis.stride - 1 : 0);
  if (room < 0 || axis.input == 0)
    misfit({"Its window of ", extent, " does not fit a side of ", axis.input, "."});
  axis.output = room / axis.stride + 1;
  if (ceil_mode && axis.source(axis.output - 1, 0) >= axis.input) --axis.output;
}

}  // namespace

Window window_settings(const Call& call) {
  call.require_rank(0, 3);
  const Node& node = call.node;
  const Shape& input = call.shape(0);
  const size_t rank = input.size() - 2;
  Ints implied(rank, 0);
  if (call.has(1)) {
    if (call.shape(1).size() != input.size()) {
      misfit(
          {"It needs ", call.shape(1).size(), " axes, but got shape ", format_shape(input), "."});
    }
    implied.assign(call.shape(1).begin() + 2, call.shape(1).end());
  }
  const Ints kernel = window_setting(node, "kernel_shape", implied, 1);
  if (call.has(1) && kernel != implied)
    fail(ErrorKind::format, {"Its kernel_shape does not match its weights."});
  const Ints strides = window_setting(node, "strides", Ints(rank, 1), 1);
  const Ints dilations = window_setting(node, "dilations", Ints(rank, 1), 1);
  const Ints pads = window_setting(node, "pads", Ints(2 * rank, 0), 0);

  Window window;
  window.taps = element_count(kernel);
  if (window.taps > limits::kWindow)
    fail(ErrorKind::format, {"Its window is past the limit of ", limits::kWindow, " cells."});
  for (size_t i = 0; i < rank; ++i) {
    window.axes.push_back(
        {input[i + 2], 0, kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  }
  return window;
}

Window window_of(const Call& call) {
  Window window = window_settings(call);
  for (WindowAxis& axis : window.axes)
    place_window(axis, call.node.string("auto_pad", "NOTSET"),
                 call.node.integer("ceil_mode", 0) != 0);
  return window;
}

std::pair<WindowAxis, WindowAxis> planar_window(const Call& call) {
  const Window window = window_of(call);
  return {window.axes.size() == 2 ? window.axes[0] : WindowAxis{}, window.axes.back()};
}

Shape Window::output_shape(int64_t batch, int64_t channels) const {
  Shape shape{batch, channels};
  for (const WindowAxis& axis : axes) shape.push_back(axis.output);
  return shape;
}

Ints Window::labels(int64_t channel_label) const {
  Ints all{0, channel_label};
  for (const WindowAxis& axis : axes) {
    const bool overlaps = (axis.kernel - 1) * axis.dilation >= axis.stride;
    const bool is_pointwise = axis.stride == 1 && axis.pad_before == 0 && axis.pad_after == 0;
    all.push_back(overlaps       ? kCombined
                  : is_pointwise ? static_cast<int64_t>(all.size())
                                 : kUnknown);
  }
  return all;
}

Carriage carry_filters(const Call& call, const Window& window) {
  return keeping_axes(window.labels(call.node.integer("group", 1) == 1 ? kCombined : kUnknown));
}

void Window::locate_taps(int64_t position, Ints& offsets) const {
  offsets.assign(taps, 0);
  int64_t plane_stride = 1;
  int64_t tap_stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t source = axis->source(position % axis->output, tap / tap_stride % axis->kernel);
      int64_t& offset = offsets[tap];
      if (source < 0 || source >= axis->input) {
        offset =
            std::min(offset, source >= axis->input + axis->pad_after ? kPastPadding : kInPadding);
      } else if (offset >= 0) {
        offset += source * plane_stride;
      }
    }
    position /= axis->output;
    plane_stride *= axis->input;
    tap_stride *= axis->kernel;
  }
}

}  // namespace ferry::ops
