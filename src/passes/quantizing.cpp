#include "passes/quantizing.h"

#include <algorithm>

#include "ops/quantized/coding.h"
#include "passes/rewrite_table.h"
#include "passes/rewriter.h"

namespace ferry::passes {

extern const Rewrite kQuantizeLayer, kQuantizeTable, kQuantizeWeights;

namespace {

// Unlike skip_identity, this leaves dropout, and the names of the outputs.
std::optional<Patch> share_weight(const NodeSite& site) {
  const std::string& copy = site.call.node.outputs[0];
  const auto is_copy = [&](const Port& output) { return output.name == copy; };
  if (!site.call.constant_from(0) || site.uses.is_captured(copy) ||
      std::any_of(site.before.outputs.begin(), site.before.outputs.end(), is_copy))
    return std::nullopt;
  return Patch{{}, {}, {{copy, site.call.node.inputs[0]}}};
}

const Rewrite kShareWeight{"share_weight", "Let layers share a weight by its own name", "Identity",
                           share_weight};

}  // namespace

bool is_quantized(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) {
    const ops::Operator& op = ops::operator_of(node);
    const auto weight =
        op.is_dense != nullptr ? graph.weights.find(node.inputs[1]) : graph.weights.end();
    found = found || op.quantizes || op.kind == ops::Kind::codes ||
            (weight != graph.weights.end() && ops::quantized::is_byte(weight->second.dtype()));
  });
  return found;
}

std::optional<Graph> quantize(Graph graph) {
  // A layer's weights may come to it through a Constant, a Transpose or an Identity. The other
  // rewrites that simplify would write operators that other engines lack.
  rewrite_graph(graph, {&kDropUnused, &kShareWeight, &kFoldConstants});
  if (rewrite_graph(graph, {&kQuantizeLayer, &kQuantizeTable, &kQuantizeWeights}).empty())
    return std::nullopt;
  Uses(graph).drop_unneeded(graph.weights);
  return graph;
}

}  // namespace ferry::passes
