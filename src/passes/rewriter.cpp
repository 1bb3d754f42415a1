#include "passes/rewriter.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/progress.h"

namespace ferry::passes {
namespace {

template <class Site>
struct Match {
  const Rewrite* rewrite;
  typename Site::Replacement replacement;
};

template <class Site>
std::optional<Match<Site>> first_match(const Site& site, const Rewrites& rewrites) {
  for (const Rewrite* rewrite : rewrites) {
    if (rewrite->pattern != kEveryOperator && !ops::is_one_of(site.call.node, rewrite->pattern))
      continue;
    if (auto replacement = std::get<Proposal<Site>>(rewrite->propose)(site))
      return Match<Site>{rewrite, std::move(*replacement)};
  }
  return std::nullopt;
}

ops::Call call_with_weights(const Node& node, const NamedTensors& weights) {
  ops::Call call{node, {}};
  for (const std::string& name : node.inputs) {
    const auto weight = weights.find(name);
    call.inputs.push_back(weight == weights.end() ? Tensor() : weight->second);
  }
  return call;
}

// Takes the nodes out of the graph, and puts each back or replaces it. False if none was replaced.
bool sweep(Graph& graph, const Rewrites& rewrites, Tally& tally) {
  Uses uses(graph);
  std::unordered_map<std::string, std::string> aliases;
  std::unordered_map<std::string, size_t> makers;
  const auto resolve = [&](std::string& name) {
    const auto found = aliases.find(name);
    if (found != aliases.end()) name = found->second;
  };
  std::vector<Node> waiting = std::exchange(graph.nodes, {});  // the next is at the back
  std::reverse(waiting.begin(), waiting.end());
  bool has_changed = false;
  for (; !waiting.empty(); progress::beat()) {
    Node node = std::move(waiting.back());
    waiting.pop_back();
    std::for_each(node.inputs.begin(), node.inputs.end(), resolve);
    auto match = first_match(NodeSite{call_with_weights(node, graph.weights), graph, uses, makers},
                             rewrites);
    if (!match) {
      for (const std::string& name : node.outputs) makers[name] = graph.nodes.size();
      graph.nodes.push_back(std::move(node));
      continue;
    }
    Patch& patch = match->replacement;
    uses.add(patch.nodes);
    std::move(patch.nodes.rbegin(), patch.nodes.rend(), std::back_inserter(waiting));
    graph.weights.merge(patch.weights);
    aliases.insert(patch.aliases.begin(), patch.aliases.end());
    ++tally[match->rewrite];
    has_changed = true;
  }
  for (Port& output : graph.outputs) resolve(output.name);
  return has_changed;
}

void absorb(const Program& program, const Match<FusionSite>& match, Epilogue& epilogue) {
  const Absorption& part = match.replacement;
  if (part.affine) epilogue.affine = epilogue.affine.then(*part.affine);
  if (part.residual != kNoValue) epilogue.residual = part.residual;
  epilogue.activation = part.activation;
  epilogue.output = program.operations[part.operations.back()].outputs[0];
  epilogue.absorbed.insert(epilogue.absorbed.end(), part.operations.begin(), part.operations.end());
  epilogue.rewrites.push_back(match.rewrite);
}

}  // namespace

const Node* NodeSite::maker(const std::string& value, std::string_view operators) const {
  const auto found = makers.find(value);
  if (value.empty() || found == makers.end()) return nullptr;
  const Node& node = before.nodes[found->second];
  return ops::is_one_of(node, operators) ? &node : nullptr;
}

const Tensor* NodeSite::weight(const std::string& value) const {
  const auto found = before.weights.find(value);
  return found == before.weights.end() ? nullptr : &found->second;
}

ops::Call NodeSite::call_of(const Node& node) const {
  return call_with_weights(node, before.weights);
}

std::string NodeSite::unused_name(std::string wanted) const {
  while (uses.is_needed(wanted) || makers.count(wanted) > 0 || weight(wanted) != nullptr)
    wanted += '_';
  return wanted;
}

Tally rewrite_graph(Graph& graph, const Rewrites& rewrites) {
  Tally tally;
  while (sweep(graph, rewrites, tally)) {
  }
  return tally;
}

Epilogue grow_epilogue(const Segment& segment, size_t head, size_t channel_axis,
                       const std::vector<bool>& taken, const Rewrites& rewrites) {
  const Program& program = segment.program;
  Epilogue epilogue;
  epilogue.output = program.operations[head].outputs[0];
  const int64_t channels = program.tensor(epilogue.output).shape()[channel_axis];
  epilogue.affine = {std::vector<double>(channels, 1), std::vector<double>(channels, 0)};
  // The activation is applied last, so nothing can follow it.
  while (epilogue.activation.kind == Activation::Kind::none && !segment.exports(epilogue.output)) {
    const std::vector<size_t>& readers = program.values[epilogue.output].readers;
    if (readers.empty() || taken[readers[0] - segment.first]) break;
    const auto match = first_match(
        FusionSite{program.call(program.operations[readers[0]]), segment, epilogue, channel_axis},
        rewrites);
    if (!match) break;
    absorb(program, *match, epilogue);
  }
  return epilogue;
}

std::optional<FoundGroup> find_group(const GroupSite& site, const Rewrites& rewrites) {
  auto match = first_match(site, rewrites);
  if (!match) return std::nullopt;
  return FoundGroup{match->rewrite, std::move(match->replacement)};
}

std::optional<Graph> rewrite_backwards(const GradientSite& site, const Rewrites& rewrites,
                                       Tally& tally) {
  auto match = first_match(site, rewrites);
  if (!match) return std::nullopt;
  ++tally[match->rewrite];
  return std::move(match->replacement);
}

}  // namespace ferry::passes
