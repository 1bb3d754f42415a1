#include "passes/program.h"

#include <unordered_map>

#include "core/progress.h"
#include "passes/folding.h"

namespace ferry::passes {

ops::Call Program::call(const Operation& operation) const {
  ops::Call call{*operation.node, {}};
  for (const ValueId id : operation.inputs)
    call.inputs.push_back(id == kNoValue ? Tensor() : tensor(id));
  return call;
}

ops::Types Program::output_types(const Operation& operation) const {
  ops::Types types;
  for (const ValueId id : operation.outputs) types.push_back(tensor(id).type());
  return types;
}

bool Segment::exports(ValueId id) const {
  const Value& value = program.values[id];
  return value.is_output || (!value.readers.empty() && value.readers.back() >= last);
}

Program specialize(const Graph& graph, const std::vector<Shape>& input_shapes) {
  Program program;
  std::unordered_map<std::string_view, ValueId> ids;
  const auto define = [&](const std::string& name, Tensor tensor) {
    program.values.push_back({std::move(tensor), {}});
    return ids[name] = static_cast<ValueId>(program.values.size() - 1);
  };
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    program.inputs.push_back(define(graph.inputs[i].name,
                                    Tensor::placeholder({graph.inputs[i].dtype, input_shapes[i]})));
  }
  for (const auto& [name, weight] : graph.weights) define(name, weight);

  for (const Node& node : graph.nodes) {
    Operation operation{&node, node.label(), {}, {}};
    for (const std::string& name : node.inputs)
      operation.inputs.push_back(name.empty() ? kNoValue : ids.at(name));
    const ops::Call call = program.call(operation);
    const ops::Kind kind = ops::operator_of(node).kind;
    const bool known = kind == ops::Kind::describes || call.constant_from(0);
    const bool folded = in_layer(operation.label, [&] {
      const ops::Types types = ops::infer(call);
      const std::optional<ops::Outputs> values = known ? fold(call, types) : std::nullopt;
      for (size_t i = 0; i < types.size(); ++i) {
        operation.outputs.push_back(
            define(node.outputs[i], values ? (*values)[i] : Tensor::placeholder(types[i])));
      }
      for (size_t i = 0; values && i < types.size() && kind != ops::Kind::views; ++i) {
        program.folded_bytes += (*values)[i].bytes();
      }
      return values.has_value();
    });
    progress::beat();
    if (folded) continue;
    for (const ValueId id : operation.inputs) {
      if (id != kNoValue) program.values[id].readers.push_back(program.operations.size());
    }
    program.operations.push_back(std::move(operation));
  }
  for (const Port& output : graph.outputs) {
    program.values[program.outputs.emplace_back(ids.at(output.name))].is_output = true;
  }
  return program;
}

}  // namespace ferry::passes
