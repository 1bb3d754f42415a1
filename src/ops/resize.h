// Resize and Upsample, which work on one axis at a time.
#pragma once

#include "ops/operator.h"

namespace ferry::ops {

// Each of `output` positions along an axis is a weighted sum of `taps` input positions. A tap of
// weight 0 is not read. A position whose first source is -1 takes the operator's fill value.
struct Resampling {
  size_t axis = 0;
  int64_t output = 0;
  int64_t taps = 1;
  Ints sources;
  std::vector<double> weights;
};

bool resizes(const Node& node);

// Whether tables for the call's axes can be made while planning, before memory is checked: it takes
// floats and constants, and no axis in or out is longer than `longest`.
bool can_tabulate(const Call& call, int64_t longest);

// The axes that change, in the order in which to apply them.
std::vector<Resampling> resamplings_of(const Call& call);

}  // namespace ferry::ops
