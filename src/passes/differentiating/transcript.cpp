#include "passes/differentiating/transcript.h"

#include "ops/operator.h"

namespace ferry::passes {

Transcript::Transcript(const Program& program, const std::vector<Port>& inputs, Graph& graph)
    : NetworkBuilder(graph, ops::kNewestOpset), program_(program), names_(program.values.size()) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ValueId id = program.inputs[i];
    names_[id] = input(inputs[i].name, inputs[i].dtype, program.tensor(id).shape());
  }
}

std::string Transcript::name_of(ValueId id, const std::string& wanted) {
  if (names_[id].empty()) {
    const Tensor& value = program_.tensor(id);
    names_[id] = value.has_data() ? constant(wanted, value) : unused_name(wanted);
  }
  return names_[id];
}

Node Transcript::node_for(const Operation& operation) {
  Node node = *operation.node;
  node.name = node.shown_name();
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (operation.inputs[i] != kNoValue)
      node.inputs[i] = name_of(operation.inputs[i], node.inputs[i]);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const passes::Value& value = program_.values[operation.outputs[i]];
    std::string& name = node.outputs[i];
    if (!name.empty() || value.is_output || !value.readers.empty())
      name = name_of(operation.outputs[i], name.empty() ? node.name : name);
  }
  return node;
}

Transcript::Values Transcript::splice(Graph part) {
  std::map<std::string, std::string> renamed;
  const auto rename = [&](std::string& name) {
    const auto found = renamed.find(name);
    if (found != renamed.end()) name = found->second;
  };
  for (auto& [name, weight] : part.weights) renamed[name] = constant(name, std::move(weight));
  for (Node& node : part.nodes) {
    for (std::string& name : node.inputs) rename(name);
    for (std::string& name : node.outputs) {
      std::string& fresh = renamed[name];
      name = fresh = unused_name(name);
    }
    add(std::move(node));
  }
  Values results;
  for (const Port& output : part.outputs) rename(results.emplace_back(output.name));
  return results;
}

void Transcript::replace_outputs(const Operation& operation, const Values& values) {
  for (size_t i = 0; i < values.size(); ++i) names_[operation.outputs[i]] = values[i];
}

void Transcript::add_output(const Value& name, const TensorType& type, size_t followers) {
  std::vector<Port>& outputs = graph().outputs;
  outputs.insert(outputs.end() - static_cast<std::ptrdiff_t>(followers),
                 {name, type.dtype, type.shape});
}

void Transcript::add_program_outputs() {
  for (const ValueId id : program_.outputs) add_output(name_of(id), program_.tensor(id).type());
}

}  // namespace ferry::passes
