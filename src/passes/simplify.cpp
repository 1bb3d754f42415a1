#include "passes/simplify.h"

#include "passes/rewrite_table.h"
#include "passes/rewriter.h"

namespace ferry::passes {

Graph simplify(Graph graph, Tally* fired) {
  Tally tally = rewrite_graph(graph, rewrites_for(RewriteStage::simplify));
  if (fired != nullptr) *fired = std::move(tally);
  Uses(graph).drop_unneeded(graph.weights);
  return graph;
}

}  // namespace ferry::passes
