#include "formats/onnx/classifier.h"

#include <algorithm>
#include <numeric>

#include "core/strings.h"

namespace ferry::formats::onnx {
namespace {

std::vector<std::string> as_labels(const Ints& numbers) {
  std::vector<std::string> labels;
  labels.reserve(numbers.size());
  for (const int64_t number : numbers) labels.push_back(std::to_string(number));
  return labels;
}

const Node* producer_in(const Graph& graph, const std::string& name) {
  const auto found = std::find_if(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) {
    return node.outputs.size() == 1 && node.outputs[0] == name;
  });
  return found == graph.nodes.end() || found->inputs.empty() ? nullptr : &*found;
}

// The lookup that turns the best score's position into its label, if `name` comes from one.
const Node* label_lookup(const Graph& graph, std::string name) {
  constexpr int kMostSteps = 8;
  for (int step = 0; step < kMostSteps; ++step) {
    const Node* node = producer_in(graph, name);
    if (node == nullptr || node->op == "ai.onnx.ml.ArrayFeatureExtractor") return node;
    if (node->op != "Reshape" && node->op != "Identity" && node->op != "Cast") break;
    name = node->inputs[0];
  }
  return nullptr;
}

}  // namespace

std::vector<std::string> adopt_labels(Model& model) {
  Graph& graph = model.graph;
  std::vector<std::string> adopted;
  std::vector<std::string> labels;
  std::vector<std::string> scores;
  for (Port& output : graph.outputs) {
    const Node* lookup = label_lookup(graph, output.name);
    const std::string table = lookup != nullptr ? lookup->inputs[0] : "";
    if (graph.weights.count(table) > 0 && graph.weights[table].dtype() == DType::string) {
      labels = texts_of(graph.weights[table]);
      Ints positions(labels.size());
      std::iota(positions.begin(), positions.end(), 0);
      graph.weights[table] = Tensor::of_ints(positions);
      output.dtype = DType::i64;
      adopted.push_back(output.name);
    } else if (graph.weights.count(table) > 0 && graph.weights[table].rank() == 1 &&
               !is_float(graph.weights[table].dtype())) {
      labels = as_labels(graph.weights[table].to_ints());
    } else if (is_float(output.dtype)) {
      scores.push_back(output.name);
    }
  }
  for (Node& node : graph.nodes) {
    if (node.op != "ai.onnx.ml.ZipMap" || node.outputs.size() != 1) continue;
    labels = node.strings("classlabels_strings", as_labels(node.integers("classlabels_int64s")));
    scores = node.outputs;
    adopted.push_back(node.outputs[0]);
    node = {node.name, "Identity", 1, node.inputs, node.outputs, {}};
    for (Port& output : graph.outputs) {
      if (output.name == scores[0])
        output.shape = Shape{kOpenSize, static_cast<int64_t>(labels.size())};
    }
  }
  if (labels.size() > 1 && scores.size() == 1)
    model.annotations =
        Json::object({{"classes", labels}, {"output", scores[0]}, {"link", "identity"}});
  return adopted;
}

}  // namespace ferry::formats::onnx
