#include "passes/uses.h"

#include <algorithm>

#include "ops/operator.h"

namespace ferry::passes {

Uses::Uses(const Graph& graph) {
  for (const Port& output : graph.outputs) needed_.insert(output.name);
  add(graph.nodes);
}

void Uses::add(const std::vector<Node>& nodes) {
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (!is_needed(*node)) continue;
    needed_.insert(node->inputs.begin(), node->inputs.end());
    if (node->inputs.size() > 1 && ops::operator_of(*node).quantizes)
      scales_.insert(node->inputs[1]);
    for (const std::string& name : captured_names(*node)) {
      needed_.insert(name);
      captured_.insert(name);
    }
  }
}

bool Uses::is_needed(const Node& node) const {
  return std::any_of(node.outputs.begin(), node.outputs.end(),
                     [&](const std::string& output) { return is_needed(output); });
}

void Uses::drop_unneeded(NamedTensors& weights) const {
  for (auto weight = weights.begin(); weight != weights.end();)
    weight = is_needed(weight->first) ? std::next(weight) : weights.erase(weight);
}

void prune(Graph& graph) {
  const Uses uses(graph);
  const auto is_dead = [&](const Node& node) { return !uses.is_needed(node); };
  graph.nodes.erase(std::remove_if(graph.nodes.begin(), graph.nodes.end(), is_dead),
                    graph.nodes.end());
  uses.drop_unneeded(graph.weights);
}

}  // namespace ferry::passes
