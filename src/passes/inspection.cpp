#include "passes/inspection.h"

#include <algorithm>

#include "passes/program.h"

namespace ferry::passes {
namespace {

bool keeps_shape(const Node& node, const Graph& graph) {
  if (!ops::operator_of(node).keeps_shape) return false;
  return std::count_if(node.inputs.begin(), node.inputs.end(), [&](const std::string& name) {
           return !name.empty() && graph.weights.count(name) == 0;
         }) == 1;
}

// The shape that the first layer with weights downstream of `value` needs.
std::optional<Shape> shape_from_weights(const Graph& graph, std::string value) {
  bool flattened = false;
  for (const Node& node : graph.nodes) {
    if (std::find(node.inputs.begin(), node.inputs.end(), value) == node.inputs.end()) continue;
    const ops::Operator& op = ops::operator_of(node);
    const bool flattens = op.flattens_examples != nullptr && op.flattens_examples(node);
    if (flattens || keeps_shape(node, graph)) {
      flattened = flattened || flattens;
      value = node.outputs[0];
      continue;
    }
    if (op.implied_input == nullptr) continue;
    const auto weight = graph.weights.find(node.inputs[1]);
    if (weight == graph.weights.end()) continue;
    std::optional<Shape> shape = op.implied_input(node, weight->second.shape());
    if (shape && (!flattened || shape->size() == 2)) return shape;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Shape> implied_shape(const Graph& graph, const Port& input) {
  std::optional<Shape> implied = shape_from_weights(graph, input.name);
  if (!input.shape) return implied;
  Shape shape = *input.shape;
  if (implied && implied->size() == shape.size() && shape[1] == kOpenSize) shape[1] = (*implied)[1];
  return shape;
}

std::string square_sides_that_run(const Graph& graph, const Shape& pattern) {
  constexpr int64_t kLargestSide = 1024;
  constexpr size_t kMostNodes = 1000;  // keeps the search to about a second
  if (graph.inputs.size() != 1 || graph.nodes.size() > kMostNodes || pattern.size() != 4 ||
      pattern[1] == kOpenSize || pattern[2] != kOpenSize || pattern[3] != kOpenSize) {
    return "";
  }
  const auto runs = [&](int64_t side) {
    return try_specialize(graph, {{std::max<int64_t>(pattern[0], 1), pattern[1], side, side}})
        .has_value();
  };
  int64_t first = 1;
  while (first <= kLargestSide && !runs(first)) ++first;
  if (first > kLargestSide) return "";
  int64_t last = first;
  constexpr int64_t kWidestRange = 64;
  while (last < first + kWidestRange && runs(last + 1)) ++last;
  if (last == first + kWidestRange) return cat({first, " or more"});
  return last == first ? cat({first}) : cat({first, " to ", last});
}

}  // namespace ferry::passes
