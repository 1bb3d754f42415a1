// If and Loop. Their subgraphs are walked as a graph is specialised, in passes/specializing.
#include <algorithm>

#include "ops/control/families.h"

namespace ferry::ops::control {
namespace {

std::string check_branches(const Node& node) {
  for (const char* name : {"else_branch", "then_branch"}) {
    const Graph& branch = *node.attribute(name, Attribute::Type::graph).graph;
    if (!branch.inputs.empty() || branch.outputs.size() < node.outputs.size())
      fail(ErrorKind::format, {"A branch has inputs of its own, or too few outputs."});
  }
  return "";
}

// A body takes the iteration, the condition and what is carried. It gives the condition, what is
// carried, and what is gathered.
std::string check_loop(const Node& node) {
  require_inputs_from(node, 2);
  const Graph& body = body_of(node);
  if (body.inputs.size() != std::max<size_t>(node.inputs.size(), 2) ||
      body.outputs.size() <= std::max(body.inputs.size() - 2, node.outputs.size()))
    fail(ErrorKind::format, {"Its body has the wrong number of inputs or outputs."});
  return "";
}

}  // namespace

void require_inputs_from(const Node& node, size_t first) {
  for (size_t i = first; i < node.inputs.size(); ++i) {
    if (node.inputs[i].empty()) fail(ErrorKind::format, {"Input ", i + 1, " is missing."});
  }
}

void declare_subgraphs(Table& table) {
  const auto add = [&](Operator op, std::string (*check)(const Node&)) {
    op.limitation = check;
    // A subgraph may do anything with a tiny number.
    op.is_steep_in = [](const Call&, size_t) { return true; };
    table.push_back(std::move(op));
  };
  add({"If", 1, {1, 1, kAnyNumber}, "else_branch then_branch", Kind::branches, nullptr},
      check_branches);
  add({"Loop", 1, {0, kAnyWithGaps, kAnyNumber}, "body", Kind::repeats, nullptr}, check_loop);
}

}  // namespace ferry::ops::control
