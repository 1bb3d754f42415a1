// What a graph says of missing values in its inputs.
#pragma once

#include "core/graph.h"

namespace ferry::ops {

// For one column of an input, as ops/column_flow.h counts them.
struct MissingRule {
  // Whether all that reads the column says what becomes of a missing value.
  bool is_taken = false;
  // If so, the integer or the text that marks one, or null for NaN. If not, a value that the model
  // is known to accept in its place, or null.
  Json stand_in;
};

// For each input, a rule for each column, or none if there is nothing to say. The graph must have
// passed check_support().
std::vector<std::vector<MissingRule>> missing_rules(const Graph& graph);

// The texts that the graph's tables know, and that a text file's reader would take for something
// else: "NA", and any with blanks at an end.
std::vector<std::string> fragile_labels(const Graph& graph);

}  // namespace ferry::ops
