#include "passes/simplify.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/progress.h"
#include "passes/folding.h"

namespace ferry::passes {
namespace {

void remove_unused(Graph& graph) {
  std::unordered_set<std::string> used;
  for (const Port& output : graph.outputs) used.insert(output.name);
  const auto is_used = [&](const std::string& name) {
    return !name.empty() && used.count(name) > 0;
  };
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::none_of(node->outputs.begin(), node->outputs.end(), is_used)) continue;
    const bool keeps_all = ops::operator_of(*node).counts_outputs;
    while (!keeps_all && !is_used(node->outputs.back())) node->outputs.pop_back();
    used.insert(node->inputs.begin(), node->inputs.end());
    for (std::string& name : captured_names(*node)) used.insert(std::move(name));
    kept.push_back(std::move(*node));
  }
  std::reverse(kept.begin(), kept.end());
  graph.nodes = std::move(kept);
  for (auto weight = graph.weights.begin(); weight != graph.weights.end();) {
    weight = is_used(weight->first) ? std::next(weight) : graph.weights.erase(weight);
  }
}

ops::Call call_with_weights(const Node& node, const NamedTensors& weights) {
  ops::Call call{node, {}};
  for (const std::string& name : node.inputs) {
    const auto weight = weights.find(name);
    call.inputs.push_back(weight == weights.end() ? Tensor() : weight->second);
  }
  return call;
}

bool changes_nothing(const ops::Call& call) {
  const auto test = ops::operator_of(call.node).changes_nothing;
  return test != nullptr && test(call);
}

std::optional<ops::Outputs> fold_weights(const ops::Call& call) {
  if (!call.constant_from(0) || ops::operator_of(call.node).kind == ops::Kind::branches)
    return std::nullopt;
  // No data are involved yet, so a misfit is the file's fault.
  return relabelled(ErrorKind::input, ErrorKind::format, [&] {
    return in_layer(call.node.label(), [&] { return fold(call, ops::infer(call)); });
  });
}

}  // namespace

Graph simplify(Graph graph) {
  remove_unused(graph);
  std::unordered_map<std::string, std::string> replacements;
  const auto replace = [&](std::string& name) {
    const auto found = replacements.find(name);
    if (found != replacements.end()) name = found->second;
  };
  // Subgraphs are left as they are, so what they read keeps its name.
  std::unordered_set<std::string> captured;
  for (const Node& node : graph.nodes) {
    for (std::string& name : captured_names(node)) captured.insert(std::move(name));
  }
  std::vector<Node> kept;
  for (Node& node : graph.nodes) {
    std::for_each(node.inputs.begin(), node.inputs.end(), replace);
    const ops::Call call = call_with_weights(node, graph.weights);
    if (changes_nothing(call) && captured.count(node.outputs[0]) == 0) {
      replacements[node.outputs[0]] = node.inputs[0];
    } else if (const auto outputs = fold_weights(call)) {
      for (size_t i = 0; i < outputs->size(); ++i) {
        if (!node.outputs[i].empty()) graph.weights[node.outputs[i]] = (*outputs)[i];
      }
    } else {
      kept.push_back(std::move(node));
    }
    progress::beat();
  }
  graph.nodes = std::move(kept);
  for (Port& output : graph.outputs) replace(output.name);
  remove_unused(graph);
  return graph;
}

}  // namespace ferry::passes
