#pragma once

#include "core/graph.h"

namespace ferry::passes {

// The rewrites that hold for every input shape: drops what no output needs, bypasses Identity
// and Dropout, and turns nodes with constant inputs into weights. Outputs keep their order, but
// may change their names. The graph must have passed ops::check_support().
Graph simplify(Graph graph);

}  // namespace ferry::passes
