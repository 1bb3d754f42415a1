// A node of opset 6 becomes one of opset 7, which broadcasts as NumPy does, and is the oldest that
// other engines run. A node stays as it is if it needs its operands' ranks and they are unknown.
#include <algorithm>
#include <numeric>

#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

// The ranks of a node's first two inputs, if the graph before it gives them.
std::optional<std::pair<int64_t, int64_t>> operand_ranks(Graph before, const Node& node) {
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

// Opset 6 lined the second operand up at an axis of the first, and not at its end. These are the
// axes of size 1 that it must gain for opset 7 to do the same.
std::optional<Ints> axes_to_add(const Graph& before, const Node& node) {
  if (node.inputs.size() != 2 || node.inputs[0].empty() || node.inputs[1].empty())
    return std::nullopt;
  const auto ranks = operand_ranks(before, node);
  const int64_t axis = node.integer("axis", 1);
  if (!ranks || axis < 0) return std::nullopt;
  Ints added(std::max<int64_t>(ranks->first - ranks->second - std::min(axis, ranks->first), 0));
  std::iota(added.begin(), added.end(), ranks->second);
  return added;
}

std::optional<Patch> upgrade_opset_6(const NodeSite& site) {
  if (site.call.node.opset != 6 || site.call.node.op.find('.') != std::string::npos)
    return std::nullopt;
  Node node = site.call.node;
  Patch patch;
  if (ops::is_one_of(node, "PRelu") || (node.has("broadcast") && node.has("axis"))) {
    const std::optional<Ints> axes = axes_to_add(site.before, node);
    if (!axes) return std::nullopt;
    node.attributes.erase("axis");
    if (!axes->empty()) {
      const std::string aligned = cat({node.shown_name(), "/aligned/", site.before.nodes.size()});
      patch.nodes.push_back(
          {"", "Unsqueeze", 7, {node.inputs[1]}, {aligned}, {{"axes", Attribute::of_ints(*axes)}}});
      node.inputs[1] = aligned;
    }
  }
  node.attributes.erase("broadcast");
  node.attributes.erase("is_test");
  node.opset = 7;
  patch.nodes.push_back(std::move(node));
  return patch;
}

}  // namespace

extern const Rewrite kUpgradeOpset6{"upgrade_opset_6",
                                    "Restated a layer of ONNX's opset 6 in opset 7", kEveryOperator,
                                    upgrade_opset_6};

}  // namespace ferry::passes
