#pragma once

#include "core/graph.h"

namespace ferry::passes {

// Rewrites the nodes of opset 6 in opset 7, which broadcasts as NumPy does, and is the oldest that
// other engines run. A node whose operands' ranks cannot be found stays as it is.
void upgrade_opset_6(Graph& graph);

}  // namespace ferry::passes
