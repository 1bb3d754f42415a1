#include "passes/plain_ports.h"

#include <algorithm>

#include "core/network_builder.h"

namespace ferry::passes {
namespace {

class PortSplitter : NetworkBuilder {
 public:
  using NetworkBuilder::NetworkBuilder;

  // Gives the nodes that pack or unpack them.
  std::vector<Node> split(std::vector<Port>& ports, bool are_inputs) {
    std::vector<Node> nodes;
    for (size_t i = 0; i < ports.size(); ++i) {
      if (ports[i].is_plain()) continue;
      Attribute declared;
      declared.type = Attribute::Type::port;
      declared.port = std::make_shared<Port>(ports[i]);
      const Value name = ports[i].name;
      const Values parts{unused_name(name + "/values"), unused_name(name + "/layout")};
      ports[i] = {parts[0], ports[i].dtype, Shape{kOpenSize}};
      ports.push_back({parts[1], DType::i64, Shape{kOpenSize}});
      nodes.push_back(are_inputs ? Node{"", "ferry.Unpack", 1, parts, {name}, {{"port", declared}}}
                                 : Node{"", "ferry.Pack", 1, {name}, parts, {{"port", declared}}});
    }
    return nodes;
  }
};

}  // namespace

bool has_plain_ports(const Graph& graph) {
  const auto is_plain = [](const Port& port) { return port.is_plain(); };
  return std::all_of(graph.inputs.begin(), graph.inputs.end(), is_plain) &&
         std::all_of(graph.outputs.begin(), graph.outputs.end(), is_plain);
}

Graph with_plain_ports(Graph graph) {
  if (has_plain_ports(graph)) return graph;
  PortSplitter splitter(graph);
  const std::vector<Node> first = splitter.split(graph.inputs, true);
  const std::vector<Node> last = splitter.split(graph.outputs, false);
  graph.nodes.insert(graph.nodes.begin(), first.begin(), first.end());
  graph.nodes.insert(graph.nodes.end(), last.begin(), last.end());
  return graph;
}

}  // namespace ferry::passes
