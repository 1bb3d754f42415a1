#include "formats/keras/layer.h"

#include "core/error.h"
#include "core/graph_check.h"

namespace ferry::formats::keras {
namespace {

bool is_from_keras(const Json& module) {
  if (!module.is_string()) return false;
  const std::string top = module.string().substr(0, module.string().find('.'));
  return top == "keras" || top == "tf_keras" || top == "keras_core" || top == "tensorflow";
}

// Keras 2 wraps a function of TensorFlow in a layer. In Keras 3 each has a class, which may have a
// layer's name, but which cannot be trained.
std::string operation_of(const Layer& layer, int version) {
  if (layer.kind == "TFOpLambda" || layer.kind == "SlicingOpLambda") {
    const std::string& function = layer.config->at("function").string();
    return function.substr(function.rfind('.') + 1);
  }
  if (layer.kind == "TensorFlowOpLayer")
    return snake_case(layer.config->at("node_def").at("op").string());
  if (version < 3 || !layer["trainable"].is_null() || layer.is_model()) return "";
  // A few layers leave that setting out.
  const Json& module = (*layer.entry)["module"];
  const bool is_layer = module.is_string()
                            ? module.string().find(".layers") != std::string::npos
                            : layer.kind == "InputLayer" || layer.kind == "Discretization" ||
                                  layer.kind.find("Dropout") != std::string::npos;
  return is_layer ? "" : snake_case(layer.kind);
}

class LayerReader {
 public:
  explicit LayerReader(int version) : version_(version) {}

  Layer read(const Json& entry, int depth) {
    check_nesting(depth);
    if (++count_ > kMostLayers)
      fail(ErrorKind::format, {"It is past the limit of ", kMostLayers, " layers."});
    static const Json no_settings = Json::object();
    const Json& config = entry["config"];
    Layer layer;
    layer.entry = &entry;
    layer.config = is_object(config) ? &config : &no_settings;
    layer.kind = entry.at("class_name").string();
    if (layer.kind == "Model") layer.kind = "Functional";
    const Json& name = entry["name"].is_null() ? layer["name"] : entry["name"];
    layer.name = name.is_null() ? snake_case(layer.kind) : name.string();
    layer.is_custom = !entry["registered_name"].is_null() && !is_from_keras(entry["module"]);
    if (layer.is_custom) return layer;
    layer.operation = operation_of(layer, version_);
    for (const Json* part : parts_of(layer)) layer.parts.push_back(read(*part, depth + 1));
    if (layer.kind == "Bidirectional")
      layer.parts[1].is_mirrored = layer["backward_layer"].is_null();
    return layer;
  }

 private:
  static std::vector<const Json*> parts_of(const Layer& layer) {
    const Json& config = *layer.config;
    if (layer.kind == "TimeDistributed") return {&config.at("layer")};
    if (layer.kind == "RNN") return {&config.at("cell")};
    if (layer.kind == "Bidirectional") {
      const char* second = config["backward_layer"].is_null() ? "layer" : "backward_layer";
      return {&config.at("layer"), &config.at(second)};
    }
    const bool is_stack = layer.kind == "StackedRNNCells";
    if (!is_stack && !layer.is_model() && layer.kind != "Pipeline") return {};
    // Before Keras 2.2.3, a Sequential's config was only the list of its layers.
    const Json& old_list = (*layer.entry)["config"];
    const Json& list = is_array(old_list) ? old_list : config.at(is_stack ? "cells" : "layers");
    std::vector<const Json*> parts;
    for (const Json& item : list.items()) parts.push_back(&item);
    return parts;
  }

  int version_;
  int64_t count_ = 0;
};

}  // namespace

bool Layer::flag(std::string_view setting, bool fallback) const {
  return truth_of((*this)[setting], fallback);
}

bool truth_of(const Json& value, bool fallback) {
  if (value.is_null()) return fallback;
  return value.type() == Json::Type::boolean ? value.boolean() : value.real() != 0;
}

Json untagged(const Json& json) {
  if (is_array(json)) {
    Json items = Json::array();
    for (const Json& item : json.items()) items.push(untagged(item));
    return items;
  }
  if (!is_object(json)) return json;
  const Json& tag = json["class_name"];
  if (has_text(tag, "__tuple__") || has_text(tag, "TensorShape")) {
    const Json& items = json["items"].is_null() ? json["config"] : json["items"];
    return untagged(is_object(items) ? items["value"] : items);
  }
  if (has_text(tag, "__numpy__") || has_text(tag, "__tensor__")) return json.at("config")["value"];
  if (has_text(tag, "__slice__")) return untagged(json.at("config"));
  if (has_text(json["type"], "ndarray")) return json["value"];
  Json members = Json::object();
  for (const auto& [key, value] : json.members()) members.add(key, untagged(value));
  return members;
}

Layer read_layer(const Json& entry, int version) { return LayerReader(version).read(entry, 0); }

std::string snake_case(std::string_view name) {
  const auto is_lower = [&](size_t i) {
    return i < name.size() && name[i] >= 'a' && name[i] <= 'z';
  };
  std::string result;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool is_upper = name[i] >= 'A' && name[i] <= 'Z';
    if (is_upper && i > 0 && (is_lower(i - 1) || is_lower(i + 1))) result += '_';
    result += is_upper ? static_cast<char>(name[i] - 'A' + 'a') : name[i];
  }
  return result;
}

std::string policy_of(const Layer& layer) {
  const Json& policy = layer["dtype"];
  if (!is_object(policy)) return policy.is_null() ? "float32" : policy.string();
  const Json& name = policy["config"]["name"];
  return name.is_null() ? policy.at("class_name").string() : name.string();
}

}  // namespace ferry::formats::keras
