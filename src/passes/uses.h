// Which of a graph's values are needed for its outputs.
#pragma once

#include <unordered_set>

#include "core/graph.h"

namespace ferry::passes {

class Uses {
 public:
  explicit Uses(const Graph& graph);

  // Notes what these nodes read, where their own outputs are needed. They are in running order.
  void add(const std::vector<Node>& nodes);

  bool is_needed(const std::string& value) const {
    return !value.empty() && needed_.count(value) > 0;
  }
  bool is_needed(const Node& node) const;

  void drop_unneeded(NamedTensors& weights) const;

  // Whether a subgraph reads the value. Subgraphs are not rewritten, so it must keep its name.
  bool is_captured(const std::string& value) const { return captured_.count(value) > 0; }

  // Whether a node quantises by this value.
  bool is_scale(const std::string& value) const { return scales_.count(value) > 0; }

 private:
  std::unordered_set<std::string> needed_;
  std::unordered_set<std::string> captured_;
  std::unordered_set<std::string> scales_;
};

// Removes the nodes and weights that the outputs do not need.
void prune(Graph& graph);

}  // namespace ferry::passes
