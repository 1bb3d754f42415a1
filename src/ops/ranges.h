// What the values in a graph can be, whatever its inputs.
#pragma once

#include <vector>

#include "core/graph.h"

namespace ferry::ops {

enum class Meaning {
  scores,         // nothing keeps them between 0 and 1
  probabilities,  // they cannot leave [0, 1]
  presumed,       // built as probabilities are, but bounds cannot show it, so they must be checked
};

// One for each output. The graph must have passed check_support().
std::vector<Meaning> output_meanings(const Graph& graph);

}  // namespace ferry::ops
