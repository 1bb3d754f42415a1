// RNN, GRU and LSTM. Inputs are X, W, R, B, lengths, the first h and, for LSTM, the first c and P.
#pragma once

#include "ops/operator.h"

namespace ferry::ops {

struct RecurrentShape {
  explicit RecurrentShape(const Call& call);

  // Where a row of a direction lies in the first and last states.
  int64_t state_at(int64_t direction, int64_t row) const {
    return hidden * (batch_first ? row * directions + direction : direction * rows + row);
  }
  int64_t input_at(int64_t step, int64_t row) const {
    return batch_first ? row * steps + step : step * rows + row;
  }
  int64_t output_at(int64_t step, int64_t direction, int64_t row) const {
    return hidden * (batch_first ? (row * steps + step) * directions + direction
                                 : (step * directions + direction) * rows + row);
  }
  Shape state_shape() const {
    return batch_first ? Shape{rows, directions, hidden} : Shape{directions, rows, hidden};
  }

  // A length outside the steps is an input error.
  void check_length(int64_t length) const;

  int64_t gates, directions, steps = 0, rows = 0, width = 0, hidden = 0;
  bool batch_first;
};

// Sigmoid gates and tanh, with no clipping, peepholes or coupling.
bool has_usual_gates(const Call& call);

struct GateSetting {
  const char* name;
  double alpha;
  double beta;
};

// The functions that one direction applies, in the order in which the node lists them.
std::vector<GateSetting> gate_settings(const Call& call, int64_t direction);

}  // namespace ferry::ops
