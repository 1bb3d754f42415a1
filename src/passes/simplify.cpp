#include "passes/simplify.h"

#include "passes/rewrite_table.h"
#include "passes/rewriter.h"

namespace ferry::passes {

Graph simplify(Graph graph, Tally* fired) {
  Tally tally = rewrite_graph(graph, rewrites_for(RewriteStage::simplify));
  if (fired != nullptr) *fired = std::move(tally);
  const Uses uses(graph);
  for (auto weight = graph.weights.begin(); weight != graph.weights.end();)
    weight = uses.is_needed(weight->first) ? std::next(weight) : graph.weights.erase(weight);
  return graph;
}

}  // namespace ferry::passes
