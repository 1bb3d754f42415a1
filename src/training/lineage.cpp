#include "training/lineage.h"

#include <algorithm>

#include "passes/program.h"

namespace ferry::training {

Lineage::Lineage(const Graph& graph, const std::vector<Shape>& input_shapes) : graph_(graph) {
  add(graph);
  if (!input_shapes.empty()) add_types(input_shapes);
}

void Lineage::add(const Graph& graph) {
  for (const Port& input : graph.inputs) with_data_.insert(input.name);
  for (const auto& [name, weight] : graph.weights) stored_[name] = &weight;
  for (const Node& node : graph.nodes) {
    for (const auto& attribute : node.attributes) {
      if (attribute.second.graph) add(*attribute.second.graph);
    }
    nodes_.push_back(&node);
    const auto stored_output = ops::operator_of(node).stored_output;
    if (const Tensor* held = stored_output != nullptr ? stored_output(node) : nullptr)
      stored_[node.outputs[0]] = held;
    const bool varies = reads_any(node, with_data_);
    for (const std::string& output : node.outputs) {
      if (output.empty()) continue;
      makers_[output] = &node;
      if (varies) with_data_.insert(output);
    }
  }
}

void Lineage::add_types(const std::vector<Shape>& input_shapes) {
  // No shape rests on so many floats, and folding them would only waste time.
  constexpr int64_t kMostFolded = 1024;
  Graph outline = graph_;
  for (auto& [name, weight] : outline.weights) {
    if (is_float(weight.dtype()) && weight.count() > kMostFolded)
      weight = Tensor::placeholder(weight.type());
  }
  const passes::Program program = passes::specialize(outline, input_shapes);
  const auto note = [&](const std::string& name, passes::ValueId id) {
    if (id != passes::kNoValue) types_[name] = program.tensor(id).type();
  };
  std::unordered_set<const Node*> own;
  for (const Node& node : outline.nodes) own.insert(&node);
  for (const passes::Operation& operation : program.history) {
    const Node* node = operation.node;
    if (own.count(node) == 0 || operation.inputs.size() != node->inputs.size() ||
        operation.outputs.size() != node->outputs.size())
      continue;
    for (size_t i = 0; i < node->inputs.size(); ++i) note(node->inputs[i], operation.inputs[i]);
    for (size_t i = 0; i < node->outputs.size(); ++i) note(node->outputs[i], operation.outputs[i]);
  }
  for (size_t i = 0; i < outline.inputs.size(); ++i)
    types_[outline.inputs[i].name] = {outline.inputs[i].dtype, input_shapes[i]};
  for (size_t i = 0; i < outline.outputs.size() && !program.rest; ++i)
    note(outline.outputs[i].name, program.outputs[i]);
}

const Node* Lineage::maker(const std::string& value, std::string_view operators) const {
  const auto found = makers_.find(value);
  if (found == makers_.end()) return nullptr;
  return operators.empty() || ops::is_one_of(*found->second, operators) ? found->second : nullptr;
}

const Tensor* Lineage::stored(const std::string& value) const {
  const auto found = stored_.find(value);
  return found == stored_.end() ? nullptr : found->second;
}

const TensorType* Lineage::find_type(const std::string& value) const {
  if (const Tensor* weight = stored(value)) return &weight->type();
  const auto found = types_.find(value);
  return found == types_.end() ? nullptr : &found->second;
}

const TensorType& Lineage::type(const std::string& value) const {
  if (const TensorType* found = find_type(value)) return *found;
  fail(ErrorKind::unsupported,
       {"ferry cannot train a model in which the shape of ", quote(value), " depends on the data."},
       "Export the model with shapes that follow from those of its inputs.");
}

std::vector<std::string> operands_of(const Node& node) {
  std::vector<std::string> operands = captured_names(node);
  operands.insert(operands.begin(), node.inputs.begin(), node.inputs.end());
  return operands;
}

bool reads_any(const Node& node, const Names& values) {
  if (ops::operator_of(node).kind == ops::Kind::describes) return false;
  std::vector<std::string> operands = operands_of(node);
  if (ops::is_one_of(node, "CastLike")) operands.resize(1);
  return std::any_of(operands.begin(), operands.end(), [&](const std::string& name) {
    return !name.empty() && values.count(name) > 0;
  });
}

void bypass(Node& node, size_t input) {
  node = {node.name, "Identity", 1, {node.inputs[input]}, {node.outputs[0]}, {}};
}

}  // namespace ferry::training
