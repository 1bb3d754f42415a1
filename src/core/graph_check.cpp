#include "core/graph_check.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "core/error.h"
#include "core/limits.h"

namespace ferry {
namespace {

constexpr int kNoProducer = -1;
using Producers = std::unordered_map<std::string_view, int>;

void check_port(const Port& port) {
  if (!port.shape) return;
  Shape smallest = *port.shape;
  std::replace(smallest.begin(), smallest.end(), kOpenSize, int64_t{1});
  element_count(smallest);
}

Producers find_producers(const Graph& graph) {
  Producers producers;
  const auto define = [&](const std::string& name, int producer) {
    if (name.empty()) fail(ErrorKind::format, {"An input or a weight has no name."});
    if (!producers.emplace(name, producer).second) {
      fail(ErrorKind::format, {"The value ", quote(name), " is defined twice."});
    }
  };
  for (const Port& port : graph.inputs) define(port.name, kNoProducer);
  for (const auto& weight : graph.weights) define(weight.first, kNoProducer);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) {
      if (!name.empty()) define(name, static_cast<int>(i));
    }
  }
  return producers;
}

// A subgraph may read what it does not define. The outermost graph checks those names.
int producer_of(const Producers& producers, const std::string& name, bool is_inner) {
  const auto found = producers.find(name);
  if (found == producers.end() && is_inner && !name.empty()) return kNoProducer;
  if (found == producers.end()) {
    fail(ErrorKind::format, {"The value ", quote(name), " is used but never defined."});
  }
  return found->second;
}

// Always takes the earliest node that is ready, so that a sorted graph keeps its order.
std::vector<int> running_order(const std::vector<Node>& nodes, const Producers& producers,
                               bool is_inner) {
  std::vector<std::vector<int>> readers(nodes.size());
  std::vector<int> waiting(nodes.size(), 0);
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int i = 0; i < static_cast<int>(nodes.size()); ++i) {
    std::vector<std::string> reads = captured_names(nodes[i]);
    reads.insert(reads.end(), nodes[i].inputs.begin(), nodes[i].inputs.end());
    for (const std::string& name : reads) {
      const int producer = name.empty() ? kNoProducer : producer_of(producers, name, is_inner);
      if (producer == kNoProducer) continue;
      readers[producer].push_back(i);
      ++waiting[i];
    }
    if (waiting[i] == 0) ready.push(i);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const int reader : readers[order.back()]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (waiting[i] > 0)
      fail(ErrorKind::format, {"The graph has a cycle that reaches ", nodes[i].label(), "."});
  }
  return order;
}

void sort_nested(Graph& graph, bool is_inner) {
  check_count(graph.nodes.size(), "nodes");
  if (graph.outputs.empty()) fail(ErrorKind::format, {"The graph has no outputs."});
  const Producers producers = find_producers(graph);
  for (const Port& port : graph.inputs) check_port(port);
  for (const Port& port : graph.outputs) {
    check_port(port);
    producer_of(producers, port.name, is_inner);
  }
  std::vector<Node> sorted;
  for (const int index : running_order(graph.nodes, producers, is_inner)) {
    sorted.push_back(std::move(graph.nodes[index]));
  }
  graph.nodes = std::move(sorted);
  for (Node& node : graph.nodes) {
    for (auto& entry : node.attributes) {
      if (!entry.second.graph) continue;
      const auto inner = std::make_shared<Graph>(*entry.second.graph);
      sort_nested(*inner, true);
      entry.second.graph = inner;
    }
  }
}

}  // namespace

void check_count(size_t count, std::string_view things) {
  if (count <= static_cast<size_t>(limits::kNodes)) return;
  fail(ErrorKind::format, {"It is past the limit of ", limits::kNodes, " ", things, "."});
}

void check_nesting(int depth) {
  if (depth <= limits::kGraphNesting) return;
  fail(ErrorKind::format,
       {"Its graphs nest past the limit of ", limits::kGraphNesting, " levels."});
}

void sort_and_check(Graph& graph) { sort_nested(graph, false); }

}  // namespace ferry
