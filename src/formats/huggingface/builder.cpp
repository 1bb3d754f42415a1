#include "formats/huggingface/builder.h"

#include "core/error.h"
#include "core/graph_check.h"

namespace ferry::formats::huggingface {

Builder::Builder(Graph& graph) : graph_(graph) {
  for (const Port& port : graph.inputs) names_.insert(port.name);
  for (const auto& entry : graph.weights) names_.insert(entry.first);
  for (const Node& node : graph.nodes) {
    names_.insert(node.outputs.begin(), node.outputs.end());
    if (node.op.find('.') == std::string::npos) opset_ = node.opset;
  }
}

void Builder::use_checkpoint(NamedTensors tensors, std::string prefix) {
  checkpoint_ = std::move(tensors);
  prefix_ = std::move(prefix);
}

const Shape* Builder::shape_of(const std::string& name) const {
  const auto found = checkpoint_.find(name);
  return found == checkpoint_.end() ? nullptr : &found->second.shape();
}

std::string Builder::unused_name(const std::string& wanted) {
  std::string name = wanted;
  while (!names_.insert(name).second) name = cat({wanted, "_", ++repeats_[wanted]});
  return name;
}

Value Builder::input(const std::string& name, DType type, Shape shape) {
  graph_.inputs.push_back({unused_name(name), type, std::move(shape)});
  return name;
}

void Builder::output(const Value& value, const std::string& name, Shape shape) {
  if (graph_.nodes.empty() || graph_.nodes.back().outputs != std::vector{value})
    step("Identity", {value});
  graph_.nodes.back().outputs = {unused_name(name)};
  graph_.outputs = {{graph_.nodes.back().outputs[0], DType::f32, std::move(shape)}};
}

Value Builder::append(const std::string& name, const char* op, std::vector<Value> inputs,
                      Attributes attributes) {
  check_count(graph_.nodes.size() + 1, "nodes");
  Value result = unused_name(name);
  graph_.nodes.push_back({result, op, opset_, std::move(inputs), {result}, std::move(attributes)});
  return result;
}

Value Builder::layer(const std::string& name, const char* op, std::vector<Value> inputs,
                     Attributes attributes) {
  begin_part(name);
  return append(part_, op, std::move(inputs), std::move(attributes));
}

Value Builder::step(const char* op, std::vector<Value> inputs, Attributes attributes) {
  return append(cat({part_, "/", op}), op, std::move(inputs), std::move(attributes));
}

const Tensor& Builder::stored(const std::string& name, const Shape& shape) const {
  constexpr std::string_view kRemedy =
      "Check that its config.json and its weights belong together.";
  const auto found = checkpoint_.find(name);
  if (found == checkpoint_.end())
    fail(ErrorKind::format, {"It lacks the weight ", quote(prefix_ + name), "."}, kRemedy);
  const Tensor& tensor = found->second;
  if (!is_float(tensor.dtype())) {
    fail(ErrorKind::unsupported,
         {"Its weight ", quote(prefix_ + name), " is quantised to ", name_of(tensor.dtype()), "."},
         "Use a copy of the model whose weights are floats.");
  }
  if (tensor.shape() != shape) {
    fail(ErrorKind::format,
         {"Its weight ", quote(prefix_ + name), " has shape ", format_shape(tensor.shape()),
          ", but its settings call for ", format_shape(shape), "."},
         kRemedy);
  }
  return tensor;
}

Value Builder::constant(const std::string& name, Tensor tensor) {
  return graph_.weights.emplace(unused_name(name), std::move(tensor)).first->first;
}

Value Builder::weight(const std::string& name, const Shape& shape) {
  const Tensor& tensor = stored(name, shape);
  return constant(prefix_ + name,
                  tensor.dtype() == DType::f32 ? tensor : tensor.converted(DType::f32));
}

Value Builder::product_weight(const std::string& name, const Shape& shape) {
  return constant(prefix_ + name, stored(name, shape));
}

Value Builder::integers(const Ints& values) {
  return constant(part_ + "/integers", Tensor::of_ints(values));
}

Value Builder::integer(int64_t value) {
  return constant(part_ + "/integer", Tensor::of_ints({value}).reshaped({}));
}

Value Builder::number(double value) {
  return constant(part_ + "/number", Tensor::of_reals(DType::f32, {}, {value}));
}

Value Builder::numbers(const std::vector<double>& values) {
  return constant(part_ + "/numbers",
                  Tensor::of_reals(DType::f32, {static_cast<int64_t>(values.size())}, values));
}

Value Builder::reshape(const Value& x, const Ints& shape) {
  return step("Reshape", {x, integers(shape)});
}

Value Builder::transpose(const Value& x, const Ints& order) {
  return step("Transpose", {x}, {{"perm", Attribute::of_ints(order)}});
}

Value Builder::concat(std::vector<Value> parts, int64_t axis) {
  if (parts.size() == 1) return parts[0];
  return step("Concat", std::move(parts), {{"axis", Attribute::of_int(axis)}});
}

Value Builder::slice(const Value& x, int64_t axis, int64_t first, int64_t end) {
  if (opset_ >= 10) return step("Slice", {x, integers({first}), integers({end}), integers({axis})});
  return step("Slice", {x},
              {{"starts", Attribute::of_ints({first})},
               {"ends", Attribute::of_ints({end})},
               {"axes", Attribute::of_ints({axis})}});
}

Value Builder::cast(const Value& x, DType type) {
  return step("Cast", {x}, {{"to", Attribute::of_int(onnx_code_of(type))}});
}

Value Builder::reduce(const char* op, const Value& x) {
  const int64_t first_with_axes_as_input = std::string_view(op) == "ReduceSum" ? 13 : 18;
  if (opset_ >= first_with_axes_as_input) return step(op, {x, integers({-1})});
  return step(op, {x}, {{"axes", Attribute::of_ints({-1})}});
}

Value Builder::sizes_of(const Value& x, int64_t first, int64_t end) {
  return slice(step("Shape", {x}), 0, first, end);
}

}  // namespace ferry::formats::huggingface
