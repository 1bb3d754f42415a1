#pragma once

#include "ops/carriage.h"

namespace ferry::ops {

// A strand is the elements of a tensor that differ only in their position on one axis. Here the
// tensor is seen as outer x length x inner, so it has outer x inner strands.
struct Strands {
  int64_t outer;
  int64_t length;
  int64_t inner;

  int64_t count() const { return outer * inner; }
  int64_t start(int64_t strand) const { return strand / inner * length * inner + strand % inner; }
};

// A negative axis counts from the end.
Strands strands_along(const Shape& shape, int64_t axis);

// For Softmax, LogSoftmax and Hardmax.
std::vector<bool> softmax_axes(const Call& call);
Strands softmax_strands(const Call& call);
Carriage carry_softmax(const Call& call, size_t rank);

// The parameters must be constants.
ChannelAffine batch_norm_affine(const Call& call);

}  // namespace ferry::ops
