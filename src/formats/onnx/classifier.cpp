#include "formats/onnx/classifier.h"

#include <algorithm>

#include "formats/ferry/features.h"
#include "ops/classifier.h"
#include "ops/operator.h"

namespace ferry::formats::onnx {
namespace {

bool is_zip_map(const Node& node) { return node.op == "ai.onnx.ml.ZipMap"; }

// Whether ferry 0.1.0 loaded this classifier. It had no strings but one table of labels.
bool was_always_taken(const Graph& graph) {
  const auto is_text = [](const auto& weight) { return weight.second.dtype() == DType::string; };
  bool is_old = std::count_if(graph.weights.begin(), graph.weights.end(), is_text) <= 1;
  for (const Port& input : graph.inputs) is_old = is_old && input.dtype != DType::string;
  for_each_node(graph, [&](const Node& node) {
    const bool makes_text =
        node.op == "Cast" && node.integer("to", 0) == onnx_code_of(DType::string);
    const bool holds_text =
        std::any_of(node.attributes.begin(), node.attributes.end(), [](const auto& entry) {
          return entry.second.tensor.dtype() == DType::string ||
                 starts_with(entry.first, "value_string");
        });
    is_old =
        is_old && !makes_text && !holds_text && (is_in_first_release(node) || is_zip_map(node));
  });
  return is_old;
}

// Programs rely on what 0.1.0 gave for those: a label's position from 0, and a plain matrix.
void count_labels(Graph& graph) {
  for (auto& [name, weight] : graph.weights) {
    if (weight.dtype() == DType::string)
      weight = Tensor::of_ints(ops::first_axes(weight.count())).reshaped(weight.shape());
  }
  for (Port& output : graph.outputs) {
    if (output.dtype == DType::string) output.dtype = DType::i64;
  }
  for (Node& node : graph.nodes) {
    if (is_zip_map(node)) node = {node.name, "Identity", 1, node.inputs, node.outputs, {}};
  }
}

}  // namespace

std::vector<std::string> adopt_labels(Model& model) {
  std::vector<Port>& outputs = model.graph.outputs;
  const std::vector<const Node*> maps = ops::zip_maps_of(model.graph);
  std::vector<std::string> adopted;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (maps[i] == nullptr) continue;
    const auto width = static_cast<int64_t>(ops::keys_of(*maps[i]).size());
    outputs[i] = {adopted.emplace_back(outputs[i].name), DType::f32, Shape{kOpenSize, width}};
  }
  if (const std::optional<ops::Classifier> classifier = ops::classifier_in(model.graph)) {
    model.annotations = Json::object({{"classes", classifier->labels}});
    if (classifier->scores) {
      model.annotations.add("output", outputs[*classifier->scores].name);
      model.annotations.add("link", "identity");
    }
    if (was_always_taken(model.graph)) count_labels(model.graph);
  }
  return adopted;
}

}  // namespace ferry::formats::onnx
