#pragma once

#include "passes/rewrite.h"

namespace ferry::passes {

// Applies the rewrites that hold for every input shape, and drops the weights that nothing needs.
// Outputs keep their order, but may change their names. The graph must have passed
// ops::check_support(). `fired`, if given, is set to what was done.
Graph simplify(Graph graph, Tally* fired = nullptr);

}  // namespace ferry::passes
