#include "core/graph.h"

#include <set>

#include <utility>

#include "core/error.h"

namespace ferry {

Attribute Attribute::of_int(int64_t value) {
  Attribute attribute;
  attribute.integers = {value};
  return attribute;
}

Attribute Attribute::of_ints(Ints values) {
  Attribute attribute;
  attribute.type = Type::integers;
  attribute.integers = std::move(values);
  return attribute;
}

Attribute Attribute::of_real(double value) {
  Attribute attribute;
  attribute.type = Type::real;
  attribute.reals = {value};
  return attribute;
}

Attribute Attribute::of_reals(std::vector<double> values) {
  Attribute attribute;
  attribute.type = Type::reals;
  attribute.reals = std::move(values);
  return attribute;
}

Attribute Attribute::of_string(std::string value) {
  Attribute attribute;
  attribute.type = Type::string;
  attribute.strings.push_back(std::move(value));
  return attribute;
}

Attribute Attribute::of_strings(std::vector<std::string> values) {
  Attribute attribute;
  attribute.type = Type::strings;
  attribute.strings = std::move(values);
  return attribute;
}

Attribute Attribute::of_tensor(Tensor value) {
  Attribute attribute;
  attribute.type = Type::tensor;
  attribute.tensor = std::move(value);
  return attribute;
}

Attribute Attribute::of_graph(Graph value) {
  Attribute attribute;
  attribute.type = Type::graph;
  attribute.graph = std::make_shared<Graph>(std::move(value));
  return attribute;
}

std::string Node::shown_name() const {
  return name.empty() && !outputs.empty() ? outputs[0] : name;
}

std::string Node::label() const { return cat({quote(shown_name()), " (", op, ")"}); }

bool Node::has(std::string_view key) const { return attributes.find(key) != attributes.end(); }

const Attribute& Node::attribute(std::string_view key, Attribute::Type type) const {
  const auto found = attributes.find(key);
  if (found == attributes.end())
    fail(ErrorKind::format, {"The attribute ", quote(key), " is missing."});
  if (found->second.type != type) {
    fail(ErrorKind::format, {"The attribute ", quote(key), " has the wrong type."});
  }
  return found->second;
}

int64_t Node::integer(std::string_view key) const {
  return attribute(key, Attribute::Type::integer).integers[0];
}

int64_t Node::integer(std::string_view key, int64_t fallback) const {
  return has(key) ? integer(key) : fallback;
}

double Node::real(std::string_view key, double fallback) const {
  return has(key) ? attribute(key, Attribute::Type::real).reals[0] : fallback;
}

std::string Node::string(std::string_view key, std::string_view fallback) const {
  return has(key) ? attribute(key, Attribute::Type::string).strings[0] : std::string(fallback);
}

Ints Node::integers(std::string_view key, const Ints& fallback) const {
  return has(key) ? attribute(key, Attribute::Type::integers).integers : fallback;
}

std::vector<double> Node::reals(std::string_view key) const {
  return has(key) ? attribute(key, Attribute::Type::reals).reals : std::vector<double>();
}

std::vector<std::string> Node::strings(std::string_view key,
                                       const std::vector<std::string>& fallback) const {
  return has(key) ? attribute(key, Attribute::Type::strings).strings : fallback;
}

void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit) {
  for (const Node& node : graph.nodes) {
    visit(node);
    for (const auto& attribute : node.attributes) {
      if (attribute.second.graph) for_each_node(*attribute.second.graph, visit);
    }
  }
}

std::vector<std::string> captured_names(const Node& node) {
  std::vector<std::string> captured;
  for (const auto& attribute : node.attributes) {
    const Graph* graph = attribute.second.graph.get();
    if (graph == nullptr) continue;
    std::set<std::string> used;
    for (const Port& output : graph->outputs) used.insert(output.name);
    for (const Node& inner : graph->nodes) {
      used.insert(inner.inputs.begin(), inner.inputs.end());
      for (std::string& name : captured_names(inner)) used.insert(std::move(name));
    }
    used.erase("");
    for (const Port& input : graph->inputs) used.erase(input.name);
    for (const auto& weight : graph->weights) used.erase(weight.first);
    for (const Node& inner : graph->nodes) {
      for (const std::string& name : inner.outputs) used.erase(name);
    }
    captured.insert(captured.end(), used.begin(), used.end());
  }
  return captured;
}

}  // namespace ferry
