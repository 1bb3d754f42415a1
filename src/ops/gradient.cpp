#include "ops/gradient.h"

namespace ferry::ops {

Gradient::Gradient(const Call& call, const Backflow& flow, Graph& graph)
    : Expansion(call, graph), node_(call.node), flow_(flow) {
  for (const std::string& name : call.node.outputs) reserve(name);
  for (const std::string& name : flow.incoming) reserve(name);
  begin_part(call.node.shown_name() + "/gradient");
}

std::string Gradient::summed_to(const Value& x, const Shape& from, const Shape& to) {
  if (from == to) return x;
  const size_t added = from.size() - to.size();
  Ints axes;
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] != 1 && (i < added || to[i - added] == 1)) axes.push_back(static_cast<int64_t>(i));
  }
  return shaped(axes.empty() ? x : reduce("ReduceSum", x, axes), to);
}

std::string Gradient::stretched_to(const Value& x, const Shape& from, const Shape& to) {
  return from == to ? x : step("Expand", {x, integers(to)});
}

std::optional<Graph> gradient_of(const Call& call, const Backflow& flow) {
  const GradientRule& rule = operator_of(call.node).gradient;
  if (!rule) return std::nullopt;
  Graph graph;
  Gradient builder(call, flow, graph);
  std::vector<std::string> gradients = rule(call, builder);
  gradients.resize(call.inputs.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!builder.needs(i)) gradients[i] = Gradient::kNone;
    if (gradients[i].empty()) return std::nullopt;
    graph.outputs.push_back({std::move(gradients[i]), DType::f32, std::nullopt});
  }
  check_support(graph);
  return graph;
}

std::optional<Graph> differentiable_form_of(const Call& call) {
  const ExpansionRule& rule = operator_of(call.node).differentiable_form;
  if (!rule) return std::nullopt;
  Graph graph;
  Expansion builder(call, graph);
  std::vector<std::string> results = rule(call, builder);
  if (results.empty()) return std::nullopt;
  results.resize(call.node.outputs.size());
  for (std::string& name : results)
    graph.outputs.push_back({std::move(name), DType::f32, std::nullopt});
  check_support(graph);
  return graph;
}

}  // namespace ferry::ops
