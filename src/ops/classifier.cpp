#include "ops/classifier.h"

#include <unordered_map>

#include "core/strings.h"
#include "ops/operator.h"

namespace ferry::ops {
namespace classifier {
namespace {

constexpr std::string_view kClassifiers =
    "ai.onnx.ml.LinearClassifier ai.onnx.ml.SVMClassifier ai.onnx.ml.TreeEnsembleClassifier";

constexpr std::string_view kReshapes = "Reshape Identity Cast Squeeze Flatten";

std::vector<std::string> as_labels(const Ints& numbers) {
  std::vector<std::string> labels;
  labels.reserve(numbers.size());
  for (const int64_t number : numbers) labels.push_back(std::to_string(number));
  return labels;
}

std::vector<std::string> stated_labels(const Node& node) {
  return node.strings(
      "classlabels_strings",
      as_labels(node.integers("classlabels_int64s", node.integers("classlabels_ints"))));
}

class Ancestry {
 public:
  explicit Ancestry(const Graph& graph) : graph_(graph) {
    for (const Node& node : graph.nodes) {
      for (const std::string& output : node.outputs) makers_[output] = &node;
    }
  }

  // Goes back from a value, by first inputs, through these operators. Gives the first other node,
  // or null, and leaves `name` at the value that it makes.
  const Node* origin(std::string& name, std::string_view passed) const {
    constexpr int kMostSteps = 24;
    for (int step = 0; step < kMostSteps; ++step) {
      const auto maker = makers_.find(name);
      if (maker == makers_.end() || maker->second->inputs.empty()) break;
      if (!is_one_of(*maker->second, passed)) return maker->second;
      name = maker->second->inputs[0];
    }
    return nullptr;
  }

  // None unless the value is a classifier's label, or that of a best score, from a list.
  std::vector<std::string> labels_of(std::string name) const {
    const Node* node = origin(name, kReshapes);
    if (node == nullptr || node->outputs[0] != name) return {};
    if (is_one_of(*node, kClassifiers)) return stated_labels(*node);
    const auto table = graph_.weights.find(node->inputs[0]);
    if (node->op != "ai.onnx.ml.ArrayFeatureExtractor" || table == graph_.weights.end() ||
        table->second.rank() != 1 || is_float(table->second.dtype()))
      return {};
    std::string position = node->inputs.back();
    const Node* chooser = origin(position, kReshapes);
    if (chooser == nullptr || chooser->op != "ArgMax") return {};
    return table->second.dtype() == DType::string ? texts_of(table->second)
                                                  : as_labels(table->second.to_ints());
  }

  // Whether the value is distances from a boundary, or the votes that are counted from those.
  bool holds_margins(std::string name) const {
    const Node* node =
        origin(name,
               "Identity Cast Reshape Slice Gather Concat Neg Add Sum Less Not Where "
               "ai.onnx.ml.ArrayFeatureExtractor ai.onnx.ml.ZipMap");
    return node != nullptr &&
           is_one_of(*node, "ai.onnx.ml.LinearClassifier ai.onnx.ml.SVMClassifier") &&
           node->string("post_transform", "NONE") == "NONE" && node->reals("prob_a").empty();
  }

  const Node* zip_map(std::string name) const {
    const Node* node = origin(name, "Identity");
    return node != nullptr && node->op == "ai.onnx.ml.ZipMap" ? node : nullptr;
  }

 private:
  const Graph& graph_;
  std::unordered_map<std::string, const Node*> makers_;
};

}  // namespace
}  // namespace classifier

std::vector<const Node*> zip_maps_of(const Graph& graph) {
  const classifier::Ancestry ancestry(graph);
  std::vector<const Node*> maps;
  maps.reserve(graph.outputs.size());
  for (const Port& output : graph.outputs) maps.push_back(ancestry.zip_map(output.name));
  return maps;
}

std::vector<std::string> keys_of(const Node& zip_map) { return classifier::stated_labels(zip_map); }

std::optional<Classifier> classifier_in(const Graph& graph) {
  constexpr size_t kMostOutputs = 1024;
  if (graph.outputs.size() > kMostOutputs) return std::nullopt;
  const classifier::Ancestry ancestry(graph);
  Classifier found;
  std::vector<size_t> floats;
  std::vector<size_t> maps;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Port& output = graph.outputs[i];
    std::vector<std::string> labels = ancestry.labels_of(output.name);
    if (!labels.empty()) {
      if (found.label) return std::nullopt;
      found = {std::move(labels), i, std::nullopt};
    } else if (ancestry.zip_map(output.name) != nullptr) {
      maps.push_back(i);
    } else if (is_float(output.dtype)) {
      floats.push_back(i);
    }
  }
  if (maps.size() == 1) {
    std::vector<std::string> keys = keys_of(*ancestry.zip_map(graph.outputs[maps[0]].name));
    // A label that was looked up in another table is not one of these.
    if (found.labels != keys) found.label.reset();
    found.labels = std::move(keys);
  }
  const std::vector<size_t>& scores = maps.empty() ? floats : maps;
  if (scores.size() == 1 && !ancestry.holds_margins(graph.outputs[scores[0]].name))
    found.scores = scores[0];
  const bool is_usable = found.labels.size() > 1 && (found.label || found.scores);
  return is_usable ? std::optional(found) : std::nullopt;
}

}  // namespace ferry::ops
