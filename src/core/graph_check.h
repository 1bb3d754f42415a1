#pragma once

#include "core/graph.h"

namespace ferry {

// Puts the nodes in an order that can run. Gives a format error for a cycle, a name that is
// undefined or defined twice, or a size past the limits. Every reader ends with this.
void sort_and_check(Graph& graph);

// For readers to call as they collect nodes, weights and the like, before memory is spent.
void check_count(size_t count, std::string_view things);

// For readers to call before they descend into a subgraph.
void check_nesting(int depth);

}  // namespace ferry
