// Indices that are built from each example's position, as in PyTorch's `x[arange(n), j]`. They are
// harmless if each example looks up only its own part of a value.
#pragma once

#include <cmath>

#include "ops/carriage.h"

namespace ferry::passes {

// An element is `step` times its example's position, plus something from `low` to `high` that
// depends on that example alone.
struct RowIndex {
  double step = 0;
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  // On an axis where each example has `run` neighbouring positions.
  bool keeps_to_example(int64_t run) const {
    const auto length = static_cast<double>(run);
    return step == length && low >= 0 && high < length;
  }
};

// One for all the elements of a value, or one for each position on its last axis. Empty for a value
// that does not depend on positions.
using RowIndices = std::vector<RowIndex>;

// For the output of Range, where each example has `run` elements.
RowIndices indices_of_range(const ops::Call& range, int64_t run);

// For a call of which some input has indices. Empty if the result is no longer of this form.
RowIndices carry_indices(const ops::Call& call, ops::Arithmetic arithmetic,
                         const std::vector<RowIndices>& inputs);

}  // namespace ferry::passes
