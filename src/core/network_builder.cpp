#include "core/network_builder.h"

#include "core/error.h"
#include "core/graph_check.h"

namespace ferry {

NetworkBuilder::NetworkBuilder(Graph& graph, int64_t opset) : graph_(graph), opset_(opset) {
  for (const Port& port : graph.inputs) names_.insert(port.name);
  for (const auto& entry : graph.weights) names_.insert(entry.first);
  for (const Node& node : graph.nodes) {
    names_.insert(node.outputs.begin(), node.outputs.end());
    if (node.op.find('.') == std::string::npos) opset_ = node.opset;
  }
}

std::string NetworkBuilder::unused_name(const std::string& wanted) {
  std::string name = wanted;
  while (!names_.insert(name).second) name = cat({wanted, "_", ++repeats_[wanted]});
  return name;
}

std::string NetworkBuilder::input(const std::string& name, DType type, std::optional<Shape> shape) {
  graph_.inputs.push_back({unused_name(name), type, std::move(shape)});
  return graph_.inputs.back().name;
}

NetworkBuilder::Values NetworkBuilder::append(const std::string& name, size_t outputs,
                                              const char* op, Values inputs,
                                              Attributes attributes) {
  check_count(graph_.nodes.size() + 1, "nodes");
  Values results;
  while (results.size() < outputs) results.push_back(unused_name(name));
  graph_.nodes.push_back(
      {results.at(0), op, opset_, std::move(inputs), results, std::move(attributes)});
  return results;
}

std::string NetworkBuilder::layer(const std::string& name, const char* op, Values inputs,
                                  Attributes attributes) {
  begin_part(name);
  return append(name, 1, op, std::move(inputs), std::move(attributes))[0];
}

std::string NetworkBuilder::step(const char* op, Values inputs, Attributes attributes) {
  return step_with_outputs(1, op, std::move(inputs), std::move(attributes))[0];
}

NetworkBuilder::Values NetworkBuilder::step_with_outputs(size_t outputs, const char* op,
                                                         Values inputs, Attributes attributes) {
  return append(cat({part_, "/", op}), outputs, op, std::move(inputs), std::move(attributes));
}

std::string NetworkBuilder::constant(const std::string& name, Tensor tensor) {
  return graph_.weights.emplace(unused_name(name), std::move(tensor)).first->first;
}

std::string NetworkBuilder::integers(const Ints& values) {
  return constant(part_ + "/integers", Tensor::of_ints(values));
}

std::string NetworkBuilder::integer(int64_t value) {
  return constant(part_ + "/integer", Tensor::of_ints({value}).reshaped({}));
}

std::string NetworkBuilder::number(double value, DType type) {
  return constant(part_ + "/number", Tensor::of_reals(type, {}, {value}));
}

std::string NetworkBuilder::numbers(const std::vector<double>& values, DType type) {
  return constant(part_ + "/numbers",
                  Tensor::of_reals(type, {static_cast<int64_t>(values.size())}, values));
}

std::string NetworkBuilder::reshape(const Value& x, const Ints& shape) {
  return step("Reshape", {x, integers(shape)});
}

std::string NetworkBuilder::transpose(const Value& x, const Ints& order) {
  return step("Transpose", {x}, {{"perm", Attribute::of_ints(order)}});
}

std::string NetworkBuilder::concat(Values parts, int64_t axis) {
  if (parts.size() == 1) return parts[0];
  return step("Concat", std::move(parts), {{"axis", Attribute::of_int(axis)}});
}

std::string NetworkBuilder::slice(const Value& x, int64_t axis, int64_t first, int64_t end) {
  if (opset_ >= 10) return step("Slice", {x, integers({first}), integers({end}), integers({axis})});
  return step("Slice", {x},
              {{"starts", Attribute::of_ints({first})},
               {"ends", Attribute::of_ints({end})},
               {"axes", Attribute::of_ints({axis})}});
}

std::string NetworkBuilder::cast(const Value& x, DType type) {
  return step("Cast", {x}, {{"to", Attribute::of_int(onnx_code_of(type))}});
}

std::string NetworkBuilder::reduce(const char* op, const Value& x, const Ints& axes,
                                   bool keeps_axes) {
  Attributes attributes;
  if (!keeps_axes) attributes.emplace("keepdims", Attribute::of_int(0));
  const int64_t first_with_axes_as_input = std::string_view(op) == "ReduceSum" ? 13 : 18;
  if (opset_ >= first_with_axes_as_input) return step(op, {x, integers(axes)}, attributes);
  attributes.emplace("axes", Attribute::of_ints(axes));
  return step(op, {x}, attributes);
}

std::string NetworkBuilder::sizes_of(const Value& x, int64_t first, int64_t end) {
  return slice(step("Shape", {x}), 0, first, end);
}

}  // namespace ferry
