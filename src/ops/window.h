// The sliding window that convolution and pooling share.
#pragma once

#include "ops/carriage.h"

namespace ferry::ops {

struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  // The input position under a tap; outside [0, input) in the padding.
  int64_t source(int64_t position, int64_t tap) const {
    return position * stride - pad_before + tap * dilation;
  }
};

struct Window {
  static constexpr int64_t kInPadding = -1;
  static constexpr int64_t kPastPadding = -2;  // only with ceil_mode

  std::vector<WindowAxis> axes;  // those after batch and channel
  int64_t taps = 1;

  Shape output_shape(int64_t batch, int64_t channels) const;

  // For the input. Windows that do not overlap might each keep to one example.
  Ints labels(int64_t channel_label) const;

  // For one output position, counted row-major: where in an input plane each tap reads.
  void locate_taps(int64_t position, Ints& offsets) const;
};

// As the node gives them: before auto_pad applies, and with no output sizes.
Window window_settings(const Call& call);

// For Conv and the poolings.
Window window_of(const Call& call);

// For ConvTranspose: the window of the Conv whose input is this operator's output.
Window mirrored_window(const Call& call);

// For Conv and ConvTranspose.
Carriage carry_filters(const Call& call, const Window& window);

// A window of one or two axes, as height and width.
std::pair<WindowAxis, WindowAxis> planar_window(const Call& call);

}  // namespace ferry::ops
