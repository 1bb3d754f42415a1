// What the proof of independent rows knows of each value.
#pragma once

#include "passes/program.h"
#include "passes/row_index.h"

namespace ferry::passes {

// What a value has to do with the examples.
enum class Tie {
  shared,   // nothing: it is the same in every batch
  rows,     // each element belongs to one example, and is worked out from that one alone
  counted,  // it depends on the number of examples or on their positions
  unknown,
  mixed,
};

// Position p on the axis belongs to example p / run % batch. So [batch, T] flattens to a run of T,
// and [T, batch] to a run of 1.
struct Place {
  int64_t axis = 0;  // or its label, within an operator
  int64_t run = 1;
};

struct Fact {
  Tie tie = Tie::shared;
  Place place = {};             // for rows
  RowIndices indices = {};      // likewise
  const Node* cause = nullptr;  // for the other ties
  bool is_by_counting = false;  // why it is mixed
};

inline Fact blame(Tie tie, const Node& node, bool is_by_counting = false) {
  return {tie, {}, {}, &node, is_by_counting};
}

// A model with a fixed batch may hold a constant for each example, such as a first state of zeros.
bool is_alike_for_all(const Tensor& constant, Place place, int64_t batch);

// The facts of the outputs of a loop or a branch. `retrace` follows its bodies once more, from the
// `facts` as they then are, and is false if it gives up. `fixed_batch` is 0 if the batch is open.
std::vector<Fact> trace_nest(const Program& program, const Operation& operation,
                             int64_t fixed_batch, std::vector<Fact>& facts,
                             const std::function<bool()>& retrace);

}  // namespace ferry::passes
