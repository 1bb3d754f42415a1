#include "passes/cutting.h"

#include <algorithm>

#include "passes/inspection.h"
#include "passes/program.h"
#include "passes/uses.h"

namespace ferry::passes {
namespace {

constexpr const char* kCutRemedy = "Give `layer` one of the names that `summary()` lists.";

std::string output_of_layer(const Graph& graph, const std::string& layer) {
  std::vector<std::string> values;
  for (const Node& node : graph.nodes) {
    if (node.shown_name() != layer) continue;
    // A recurrent layer may leave its first output out.
    const auto first = std::find_if(node.outputs.begin(), node.outputs.end(),
                                    [](const std::string& name) { return !name.empty(); });
    if (first != node.outputs.end()) values.push_back(*first);
  }
  if (values.empty()) fail(ErrorKind::input, {"No layer is named ", quote(layer), "."}, kCutRemedy);
  if (values.size() > 1) {
    fail(ErrorKind::input, {values.size(), " layers are named ", quote(layer), "."},
         "Choose a layer whose name is its own.");
  }
  return values[0];
}

std::string input_of_last_dense_layer(const Graph& simplified) {
  for (auto node = simplified.nodes.rbegin(); node != simplified.nodes.rend(); ++node) {
    const auto is_dense = ops::operator_of(*node).is_dense;
    if (is_dense == nullptr || !is_dense(*node)) continue;
    const auto weight = simplified.weights.find(node->inputs[1]);
    if (weight == simplified.weights.end()) continue;
    // Blocks of codes may have an axis of their own.
    if (weight->second.rank() <= 2 || !is_float(weight->second.dtype())) return node->inputs[0];
  }
  fail(ErrorKind::input, {"The model has no dense layer."}, kCutRemedy);
}

Graph needed_for(Graph graph, const std::string& value) {
  // Until a trial shows otherwise, the value is taken to be of the model's own float.
  const DType type = graph.outputs.at(0).dtype;
  graph.outputs = {{value, is_float(type) ? type : DType::f32, std::nullopt}};
  prune(graph);
  return graph;
}

// The declared shapes, with `rows` and `size` in place of those that are open.
std::vector<Shape> shapes_filled_in(const Graph& simplified, int64_t rows, int64_t size) {
  std::vector<Shape> shapes;
  for (const Port& input : simplified.inputs) {
    Shape shape = implied_shape(simplified, input).value_or(Shape{kOpenSize, kOpenSize});
    if (!shape.empty() && shape[0] == kOpenSize) shape[0] = rows;
    std::replace(shape.begin(), shape.end(), kOpenSize, size);
    shapes.push_back(std::move(shape));
  }
  return shapes;
}

// Sets the output's type, and those of its sizes that are the same in all the `trials`.
// Unless they all run, its shape is left open.
void declare_output(Graph& graph, const std::vector<std::vector<Shape>>& trials) {
  Port& port = graph.outputs[0];
  size_t runs = 0;
  for (const auto& shapes : trials) {
    const std::optional<Program> program = try_specialize(graph, shapes);
    if (!program || program->rest) continue;
    const Tensor& output = program->tensor(program->outputs[0]);
    port.dtype = output.dtype();
    if (runs++ == 0) port.shape = output.shape();
    if (port.shape && port.shape->size() != output.shape().size()) port.shape.reset();
    for (size_t i = 0; port.shape && i < port.shape->size(); ++i) {
      if ((*port.shape)[i] != output.shape()[i]) (*port.shape)[i] = kOpenSize;
    }
  }
  if (runs < trials.size()) port.shape.reset();
}

void flatten_output(Graph& graph) {
  Port& port = graph.outputs[0];
  if (!port.shape || port.shape->size() <= 2) return;
  const Shape example(port.shape->begin() + 1, port.shape->end());
  if (!is_fixed(example)) return;
  const Uses uses(graph);
  std::string name = "features";
  const auto is_taken = [&] {
    const auto is_named = [&](const Port& input) { return input.name == name; };
    const auto makes_it = [&](const Node& node) {
      return std::count(node.outputs.begin(), node.outputs.end(), name) > 0;
    };
    return uses.is_needed(name) ||
           std::any_of(graph.inputs.begin(), graph.inputs.end(), is_named) ||
           std::any_of(graph.nodes.begin(), graph.nodes.end(), makes_it);
  };
  while (is_taken()) name += "_";
  // An export takes one opset for all nodes where it can.
  const int64_t opset = graph.nodes.empty() ? 13 : graph.nodes.back().opset;
  graph.nodes.push_back({name, "Flatten", opset, {port.name}, {name}, {}});
  port = {name, port.dtype, Shape{port.shape->front(), element_count(example)}};
}

}  // namespace

Graph cut_graph(const Graph& graph, const Graph& simplified,
                const std::optional<std::string>& layer, std::vector<std::vector<Shape>> trials) {
  Graph cut = needed_for(
      graph, layer ? output_of_layer(graph, *layer) : input_of_last_dense_layer(simplified));
  // These sizes suit most models of images, and of text.
  if (trials.empty())
    trials = {shapes_filled_in(simplified, 2, 64), shapes_filled_in(simplified, 3, 96)};
  declare_output(cut, trials);
  if (!layer) flatten_output(cut);
  return cut;
}

}  // namespace ferry::passes
