#include "formats/onnx/classifier.h"

#include "formats/ferry/features.h"
#include "ops/classifier.h"
#include "ops/operator.h"

namespace ferry::formats::onnx {
namespace {

// 0.1.0 had no strings but one table of labels. Programs rely on what it gave for a classifier that
// it loaded: a label's position from 0, and a plain matrix.
void count_labels_as_first_release(Graph& original) {
  Graph graph = original;
  int tables = 0;
  for (auto& [name, weight] : graph.weights) {
    if (weight.dtype() != DType::string) continue;
    if (++tables > 1) return;
    weight = Tensor::of_ints(ops::first_axes(weight.count())).reshaped(weight.shape());
  }
  for (Port& output : graph.outputs) {
    if (output.dtype == DType::string) output.dtype = DType::i64;
  }
  for (Node& node : graph.nodes) {
    if (node.op == "ai.onnx.ml.ZipMap")
      node = {node.name, "Identity", 1, node.inputs, node.outputs, {}};
  }
  if (features_of(graph).empty()) original = std::move(graph);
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
    count_labels_as_first_release(model.graph);
  }
  return adopted;
}

}  // namespace ferry::formats::onnx
