// What recurrent layers and their cells share.
#pragma once

#include "formats/keras/translators.h"

namespace ferry::formats::keras::recurrent {

// What a layer goes through in one direction.
struct Sweep {
  Value steps;                  // [examples, steps, ...]
  Value mask;                   // empty if no step is skipped
  Values states;                // the first ones; none for zeros
  bool zeroes_skipped = false;  // otherwise a skipped step repeats the result before it
};

// In these, the call's layer is the one with a cell's settings and weights.

size_t state_count(const Call& cell);

// `x` is [steps, examples, features], and so is the first result. The last states follow it.
// `lengths` and each of the first states may be empty.
Values run_cell(const Call& cell, const Value& x, const Value& lengths, const Values& first);

// For a ConvLSTM: its result, and then its last states.
Values sweep_images(const Call& cell, const Sweep& given);

}  // namespace ferry::formats::keras::recurrent
