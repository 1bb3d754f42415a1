// How an operator carries each axis from its inputs to its outputs. This is the trait from which
// passes/row_proof.h tells whether a model's examples depend on each other.
#pragma once

#include "ops/operator.h"

namespace ferry::ops {

// Axes have labels, as in Einsum. Axes that share a label from 0 up are lined up, and the operator
// treats every position along them apart and alike. These are the other labels.
constexpr int64_t kCombined = -1;  // on an input: results draw on several of its positions
constexpr int64_t kUnknown = -2;   // positions may be picked, moved or treated differently
constexpr int64_t kRepeated = -3;  // on an output: every position holds the same

// What becomes of the inputs' values, where that matters to following an index.
enum class Arithmetic {
  other,
  copy,     // each result is an element of the first input
  sum,      // of all the inputs
  product,  // likewise
  stack,    // the inputs stand side by side on the last axis
  range,    // results count up from the first input, in steps of the third
};

struct Carriage {
  // A label for each axis. One that is left out is kUnknown.
  std::vector<Ints> inputs;
  std::vector<Ints> outputs;

  Arithmetic arithmetic = Arithmetic::other;

  // Inputs that have no effect but on the outputs' shapes and types.
  Ints sizing = {};

  // The axes of the first input along which the second picks positions. If there are several, the
  // second's last axis has an index for each.
  Ints indexed = {};

  // Outputs that are taken over all the examples, but only set the steps to which they are rounded.
  // That is noise, and not mixing.
  Ints noise = {};
};

// Labels for an operand with `own` axes that is broadcast against `rank` of them.
Ints last_axes(size_t own, size_t rank);

// The labels from 0 up, but `label` on the marked axes.
Ints axes_but(const std::vector<bool>& marked, int64_t label);
Ints axes_but(size_t rank, int64_t axis, int64_t label);

// All inputs are broadcast against the outputs.
Carriage elementwise(const Call& call, size_t rank);

// The output has the axes of the first input, whose labels are given.
Carriage keeping_axes(Ints input);

// The same, where positions are combined along one axis.
Carriage combining(size_t rank, int64_t axis);

// The marked axes are combined, and are gone if the output's `rank` is lower.
Carriage reducing(const std::vector<bool>& marked, size_t rank);

}  // namespace ferry::ops
