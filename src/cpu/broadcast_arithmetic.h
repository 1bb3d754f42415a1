#pragma once

#include <algorithm>

#include "cpu/schedule.h"
#include "ops/broadcast.h"

namespace ferry::cpu {

// output = left (arithmetic) right, which can be done for any range of the output's elements.
struct BroadcastArithmetic {
  Arithmetic arithmetic;
  ops::BroadcastRows rows;
  BufferId left;
  BufferId right;
  BufferId output;

  void operator()(const Frame& frame, int64_t first, int64_t last) const {
    for (int64_t count = 0; first < last; first += count) {
      const int64_t row = first / rows.length();
      const int64_t offset = first % rows.length();
      count = std::min(rows.length() - offset, last - first);
      frame.kernels.combine(arithmetic, frame.at(left) + rows.start(0, row) + offset * rows.step(0),
                            rows.step(0),
                            frame.at(right) + rows.start(1, row) + offset * rows.step(1),
                            rows.step(1), frame.at(output) + first, count);
    }
  }
};

}  // namespace ferry::cpu
