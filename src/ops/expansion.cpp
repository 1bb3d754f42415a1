#include "ops/expansion.h"

namespace ferry::ops {

Expansion::Expansion(const Call& call, Graph& graph)
    : NetworkBuilder(graph, kNewestOpset), call_(call) {
  for (const std::string& name : call.node.inputs) reserve(name);
  for (const std::string& name : captured_names(call.node)) reserve(name);
  begin_part(call.node.shown_name());
}

std::shared_ptr<const Graph> expand(const Call& call) {
  const auto graph = std::make_shared<Graph>();
  Expansion expansion(call, *graph);
  std::vector<std::string> results = operator_of(call.node).expand(call, expansion);
  results.resize(call.node.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].empty() && expansion.wants(i))
      fail(ErrorKind::unsupported, {"ferry lacks its output ", i + 1, " for these inputs."});
    graph->outputs.push_back({std::move(results[i]), DType::f32, std::nullopt});
  }
  return graph;
}

Operator expanded(const char* name, int64_t first_opset, Arity arity, const char* attributes,
                  ExpansionRule rule) {
  Operator op{name, first_opset, arity, attributes, Kind::expands, nullptr};
  op.expand = std::move(rule);
  return op;
}

}  // namespace ferry::ops
