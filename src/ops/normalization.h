#pragma once

#include "ops/carriage.h"

namespace ferry::ops {

// A tensor seen as outer x length x inner, with a lane along the middle for each of the others.
struct Lanes {
  int64_t outer;
  int64_t length;
  int64_t inner;

  int64_t count() const { return outer * inner; }
  int64_t start(int64_t lane) const { return lane / inner * length * inner + lane % inner; }
};

// A negative axis counts from the end.
Lanes lanes_along(const Shape& shape, int64_t axis);

// For Softmax, LogSoftmax and Hardmax.
std::vector<bool> softmax_axes(const Call& call);
Lanes softmax_lanes(const Call& call);
Carriage carry_softmax(const Call& call, size_t rank);

// The parameters must be constants.
ChannelAffine batch_norm_affine(const Call& call);

}  // namespace ferry::ops
