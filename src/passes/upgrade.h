#pragma once

#include "passes/rewrite_table.h"
#include "passes/rewriter.h"

namespace ferry::passes {

// Rewrites what a file says in an outdated way. The graph need not have passed
// ops::check_support().
inline void upgrade(Graph& graph) { rewrite_graph(graph, rewrites_for(RewriteStage::upgrade)); }

}  // namespace ferry::passes
