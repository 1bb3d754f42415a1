#include "passes/exact_splits.h"

#include <algorithm>

namespace ferry::passes {

bool has_splits(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) { found = found || ops::operator_of(node).splits; });
  return found;
}

std::vector<bool> feeds_splits(const Program& program) {
  std::vector<bool> feeds(program.values.size(), false);
  const auto is_marked = [&](ValueId id) { return feeds[id]; };
  for (auto step = program.operations.rbegin(); step != program.operations.rend(); ++step) {
    if (!ops::operator_of(*step->node).splits &&
        std::none_of(step->outputs.begin(), step->outputs.end(), is_marked))
      continue;
    for (const ValueId id : step->inputs) {
      if (id != kNoValue) feeds[id] = true;
    }
  }
  for (size_t id = 0; id < feeds.size(); ++id)
    feeds[id] = feeds[id] && is_float(program.values[id].tensor.dtype());
  return feeds;
}

}  // namespace ferry::passes
