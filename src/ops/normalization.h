#pragma once

#include "ops/operator.h"

namespace ferry::ops {

// A tensor seen as outer x length x inner, normalised along the middle.
struct Lanes {
  int64_t outer;
  int64_t length;
  int64_t inner;
};

// For Softmax and LogSoftmax.
std::vector<bool> softmax_axes(const Call& call);
Lanes softmax_lanes(const Call& call);

// y = x * scale + shift, with one pair for each channel.
struct ChannelAffine {
  std::vector<double> scale;
  std::vector<double> shift;

  ChannelAffine then(const ChannelAffine& next) const;
};

// The parameters must be constants.
ChannelAffine batch_norm_affine(const Call& call);

}  // namespace ferry::ops
