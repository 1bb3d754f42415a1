#include "passes/upgrade.h"

#include <algorithm>
#include <numeric>

#include "passes/program.h"

namespace ferry::passes {
namespace {

// The ranks of a node's first two inputs, if `before` gives them.
std::optional<std::pair<int64_t, int64_t>> operand_ranks(Graph& before, const Node& node) {
  std::vector<Shape> shapes;
  for (const Port& input : before.inputs) {
    if (!input.shape) return std::nullopt;
    Shape& shape = shapes.emplace_back(*input.shape);
    std::replace(shape.begin(), shape.end(), kOpenSize, int64_t{1});
  }
  before.outputs = {{node.inputs[0], DType::f32, {}}, {node.inputs[1], DType::f32, {}}};
  try {
    ops::check_support(before);
    const Program program = specialize(before, shapes);
    if (program.rest) return std::nullopt;
    return std::pair{program.tensor(program.outputs[0]).rank(),
                     program.tensor(program.outputs[1]).rank()};
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Opset 6 lined the second operand up at an axis of the first, and not at its end.
bool align_operand(Graph& before, Node& node) {
  if (node.inputs.size() != 2 || node.inputs[0].empty() || node.inputs[1].empty()) return false;
  const auto ranks = operand_ranks(before, node);
  const int64_t axis = node.integer("axis", 1);
  if (!ranks || axis < 0) return false;
  Ints added(std::max<int64_t>(ranks->first - ranks->second - std::min(axis, ranks->first), 0));
  std::iota(added.begin(), added.end(), ranks->second);
  node.attributes.erase("axis");
  if (added.empty()) return true;
  const std::string aligned = node.shown_name() + "/aligned/" + std::to_string(before.nodes.size());
  before.nodes.push_back(
      {"", "Unsqueeze", 7, {node.inputs[1]}, {aligned}, {{"axes", Attribute::of_ints(added)}}});
  node.inputs[1] = aligned;
  return true;
}

}  // namespace

void upgrade_opset_6(Graph& graph) {
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  std::vector<Port> outputs = std::move(graph.outputs);
  for (Node& node : nodes) {
    const bool aligns =
        ops::is_one_of(node, "PRelu") || (node.has("broadcast") && node.has("axis"));
    if (node.opset == 6 && node.op.find('.') == std::string::npos &&
        (!aligns || align_operand(graph, node))) {
      node.attributes.erase("broadcast");
      node.attributes.erase("is_test");
      node.opset = 7;
    }
    graph.nodes.push_back(std::move(node));
  }
  graph.outputs = std::move(outputs);
}

}  // namespace ferry::passes
