// The layer, RMS, instance and group normalisations, which differ only in what they take together.
#pragma once

#include "ops/operator.h"

namespace ferry::ops {

// Each run of `length` consecutive elements is given unit variance. The result, seen as `shape`, is
// then multiplied by the second input and added to the third, which broadcast as the shapes here.
struct Standardization {
  int64_t length = 1;
  bool centers = true;
  double epsilon = 0;
  Shape shape;
  Shape scale_shape;
  Shape bias_shape;
};

bool standardizes(const Node& node);

// One that gives no statistics besides its result.
bool is_plain_standardization(const Call& call);

Standardization standardization_of(const Call& call);

}  // namespace ferry::ops
