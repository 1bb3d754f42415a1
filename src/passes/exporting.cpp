#include "passes/exporting.h"

#include <algorithm>

#include "core/strided.h"
#include "ops/classical/tree_lists.h"
#include "passes/exact_splits.h"
#include "passes/inspection.h"
#include "passes/plain_ports.h"
#include "passes/program.h"
#include "passes/simplify.h"
#include "passes/upgrade.h"

namespace ferry::passes {

extern const Rewrite kStandardizeErfc, kStandardizeQuantized;

namespace {

[[noreturn]] void ask_for_shape() {
  fail(ErrorKind::input, {"ONNX needs the shape of the model's input, which is not known."},
       "Give `input_shape` to `ferry_annotate()`, or `example` to `ferry_save()`.");
}

// Makes every float a float32, since other engines refuse a graph that mixes float types.
void narrow_floats(Graph& graph) {
  for (auto& weight : graph.weights) {
    if (is_float(weight.second.dtype())) weight.second = weight.second.converted(DType::f32);
  }
  for (auto* ports : {&graph.inputs, &graph.outputs}) {
    for (Port& port : *ports) port.dtype = is_float(port.dtype) ? DType::f32 : port.dtype;
  }
}

// A fully convolutional model needs no input shape: any that runs shows its outputs' ranks.
Program program_for(const Graph& graph, const std::optional<std::vector<Shape>>& shapes) {
  if (shapes) return specialize(graph, *shapes);
  for (const int64_t side : {256, 224, 1}) {
    std::vector<Shape> trial;
    for (const Port& input : graph.inputs) {
      Shape& shape = trial.emplace_back(input.shape.value());
      for (size_t i = 0; i < shape.size(); ++i)
        shape[i] = shape[i] != kOpenSize ? shape[i] : i == 0 ? 1 : side;
    }
    if (std::optional<Program> program = try_specialize(graph, trial)) return std::move(*program);
  }
  ask_for_shape();
}

void declare_ports(Graph& graph, const std::optional<std::vector<Shape>>& shapes,
                   bool first_axis_is_open) {
  // Only ONNX itself has sequences, and has declared them.
  if (!has_plain_ports(graph)) return;
  Graph simple = simplify(graph);
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    std::optional<Shape>& shape = graph.inputs[i].shape;
    if (!shape && shapes) {
      shape = (*shapes)[i];
      if (first_axis_is_open) shape->front() = kOpenSize;
    }
    if (!shape) shape = implied_shape(simple, graph.inputs[i]);
    if (!shape) ask_for_shape();
  }
  if (std::all_of(graph.outputs.begin(), graph.outputs.end(),
                  [](const Port& port) { return port.shape.has_value(); }))
    return;
  simple.inputs = graph.inputs;
  const Program program = program_for(simple, shapes);
  if (program.rest)
    fail(ErrorKind::unsupported,
         {"ONNX needs the rank of each output, and here one depends on the data."},
         "Save a .ferry file instead.");
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Tensor& output = program.tensor(program.outputs[i]);
    if (!graph.outputs[i].shape)
      graph.outputs[i] = {graph.outputs[i].name, output.dtype(), Shape(output.rank(), kOpenSize)};
  }
}

// The values are recycled over one example, with its first axis running fastest.
Tensor scaling_tensor(const std::vector<double>& values, Shape example) {
  const auto count = static_cast<int64_t>(values.size());
  if (count == 1) return Tensor::of_reals(DType::f64, {}, values);
  if (example.empty()) ask_for_shape();
  if (example[0] == count || !is_fixed(example)) {
    std::fill(example.begin(), example.end(), 1);
    example[0] = count;
  }
  if (element_count(example) != count) ask_for_shape();
  const Ints backwards = row_major_strides({example.rbegin(), example.rend()});
  Tensor tensor(DType::f64, example);
  gather_strided(values.data(), {backwards.rbegin(), backwards.rend()}, tensor.data(), example,
                 sizeof(double));
  return tensor;
}

// A subgraph may give the value out as it is, or have one of its own by that name.
void rename_input(Graph& graph, const std::string& from, const std::string& to) {
  for (Node& node : graph.nodes) {
    std::replace(node.inputs.begin(), node.inputs.end(), from, to);
    for (auto& entry : node.attributes) {
      if (!entry.second.graph) continue;
      const std::vector<std::string> captured = captured_names({"", "", 0, {}, {}, {entry}});
      if (std::find(captured.begin(), captured.end(), from) == captured.end()) continue;
      const auto inner = std::make_shared<Graph>(*entry.second.graph);
      rename_input(*inner, from, to);
      for (Port& output : inner->outputs) output.name = output.name == from ? to : output.name;
      entry.second.graph = inner;
    }
  }
}

void prepend_scaling(Graph& graph, const Json& annotations, const Shape& shape) {
  const Port& input = graph.inputs[0];
  std::vector<Node> nodes;
  const auto add = [&](const char* op, const std::string& operand, Attributes attributes) {
    std::vector<std::string> inputs{nodes.empty() ? input.name : nodes.back().outputs[0]};
    if (!operand.empty()) inputs.push_back(operand);
    const std::string name =
        cat({input.name, "/ferry.scaling/", nodes.size(), "/", graph.nodes.size()});
    nodes.push_back({name, op, 7, inputs, {name}, std::move(attributes)});
  };
  add("Cast", "", {{"to", Attribute::of_int(onnx_code_of(DType::f64))}});
  for (const auto& [key, op] : {std::pair{"center", "Sub"}, std::pair{"scale", "Div"}}) {
    if (annotations[key].is_null()) continue;
    const std::string name = cat({input.name, "/ferry.", key, "/", graph.nodes.size()});
    graph.weights[name] = scaling_tensor(annotations[key].reals(),
                                         {shape.begin() + (shape.empty() ? 0 : 1), shape.end()});
    add(op, name, {});
  }
  add("Cast", "", {{"to", Attribute::of_int(onnx_code_of(input.dtype))}});
  rename_input(graph, input.name, nodes.back().outputs[0]);
  graph.nodes.insert(graph.nodes.begin(), nodes.begin(), nodes.end());
}

}  // namespace

Model for_export(Model model, const std::optional<std::vector<Shape>>& shapes,
                 bool first_axis_is_open) {
  Graph& graph = model.graph;
  upgrade(graph);
  rewrite_graph(graph, {&kStandardizeErfc});
  const bool needs_widths =
      model.has_strict_types || has_splits(graph) || !model.annotations["precision"].is_null();
  if (!needs_widths) narrow_floats(graph);
  declare_ports(graph, shapes, first_axis_is_open);
  if (!rewrite_graph(graph, {&kStandardizeQuantized}).empty())
    Uses(graph).drop_unneeded(graph.weights);
  for (Node& node : graph.nodes) {
    if (ops::operator_of(node).splits) ops::classical::restore_lists(node);
  }
  const Json annotations = std::exchange(model.annotations, Json::object());
  if (!annotations["center"].is_null() || !annotations["scale"].is_null())
    prepend_scaling(graph, annotations, shapes ? shapes->at(0) : graph.inputs.at(0).shape.value());
  // The exported graph scales for itself, and takes a formula's design matrix.
  for (const auto& [key, value] : annotations.members()) {
    if (key != "center" && key != "scale" && key != "design") model.annotations.add(key, value);
  }
  return model;
}

}  // namespace ferry::passes
