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

int producer_of(const Producers& producers, const std::string& name) {
  const auto found = producers.find(name);
  if (found == producers.end()) {
    fail(ErrorKind::format, {"The value ", quote(name), " is used but never defined."});
  }
  return found->second;
}

// Always takes the earliest node that is ready, so that a sorted graph keeps its order.
std::vector<int> running_order(const std::vector<Node>& nodes, const Producers& producers) {
  std::vector<std::vector<int>> readers(nodes.size());
  std::vector<int> waiting(nodes.size(), 0);
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int i = 0; i < static_cast<int>(nodes.size()); ++i) {
    for (const std::string& name : nodes[i].inputs) {
      const int producer = name.empty() ? kNoProducer : producer_of(producers, name);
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

}  // namespace

void check_count(size_t count, std::string_view things) {
  if (count <= static_cast<size_t>(limits::kNodes)) return;
  fail(ErrorKind::format, {"It is past the limit of ", limits::kNodes, " ", things, "."});
}

void sort_and_check(Graph& graph) {
  check_count(graph.nodes.size(), "nodes");
  if (graph.outputs.empty()) fail(ErrorKind::format, {"The graph has no outputs."});
  const Producers producers = find_producers(graph);
  for (const Port& port : graph.inputs) check_port(port);
  for (const Port& port : graph.outputs) {
    check_port(port);
    producer_of(producers, port.name);
  }
  std::vector<Node> sorted;
  for (const int index : running_order(graph.nodes, producers)) {
    sorted.push_back(std::move(graph.nodes[index]));
  }
  graph.nodes = std::move(sorted);
}

}  // namespace ferry
