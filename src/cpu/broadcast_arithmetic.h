#pragma once

#include <algorithm>

#include "cpu/cpu_executable.h"
#include "ops/broadcast.h"

namespace ferry::cpu {

// Divides the result's elements [first, last) into runs along which each operand has one step, and
// calls visit(position, count, start_of). start_of(i) is where operand i's part of the run begins.
template <class Visit>
void for_each_run(const ops::BroadcastRows& rows, int64_t first, int64_t last, Visit visit) {
  for (int64_t count = 0; first < last; first += count) {
    const int64_t row = first / rows.length();
    const int64_t offset = first % rows.length();
    count = std::min(rows.length() - offset, last - first);
    visit(first, count, [&](size_t i) { return rows.start(i, row) + offset * rows.step(i); });
  }
}

// output = left (arithmetic) right, which can be done for any range of the output's elements.
struct BroadcastArithmetic {
  Arithmetic arithmetic;
  ops::BroadcastRows rows;
  BufferId left;
  BufferId right;
  BufferId output;

  void operator()(const Frame& frame, int64_t first, int64_t last) const {
    for_each_run(rows, first, last, [&](int64_t at, int64_t count, auto start_of) {
      frame.kernels.combine(arithmetic, frame.at(left) + start_of(0), rows.step(0),
                            frame.at(right) + start_of(1), rows.step(1), frame.at(output) + at,
                            count);
    });
  }
};

}  // namespace ferry::cpu
