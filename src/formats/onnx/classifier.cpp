#include "formats/onnx/classifier.h"

#include "ops/classifier.h"

namespace ferry::formats::onnx {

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
  }
  return adopted;
}

}  // namespace ferry::formats::onnx
