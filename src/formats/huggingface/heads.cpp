#include "formats/huggingface/heads.h"

#include "core/error.h"

namespace ferry::formats::huggingface {
namespace {

// The number of classes is the weight's. A missing weight is reported as the layer is added.
Features classify(Builder& net, const std::string& name, const Features& x) {
  const Shape* shape = net.shape_of(name + ".weight");
  const bool is_known = shape != nullptr && !shape->empty() && shape->front() > 0;
  return linear(net, name, x, is_known ? shape->front() : 2);
}

std::vector<std::string> labels_in(const Settings& config, int64_t count) {
  std::vector<std::string> labels;
  if (!config.is_set("id2label")) {
    for (int64_t i = 0; i < count; ++i) labels.push_back(cat({"LABEL_", i}));
    return labels;
  }
  const Json& stated = config["id2label"];
  if (stated.type() != Json::Type::object) config.reject("id2label");
  if (static_cast<int64_t>(stated.members().size()) != count) {
    fail(ErrorKind::format,
         {"Its ", quote(config.file()), " has ", stated.members().size(),
          " labels, but its head gives ", count, " scores."},
         "Correct id2label in that file.");
  }
  labels.resize(count);
  std::vector<bool> is_named(count, false);
  for (const auto& [key, label] : stated.members()) {
    const int64_t id = parse_integer(key).value_or(-1);
    if (id < 0 || id >= count || is_named[id]) config.reject("id2label");
    is_named[id] = true;
    labels[id] = valid_utf8(label.type() == Json::Type::string ? label.string() : label.dump());
  }
  return labels;
}

}  // namespace

Head head_named_in(const Settings& config, const Family& family, const Builder& net) {
  const bool is_text = family.input == Family::Input::text;
  constexpr std::string_view kAdvice =
      "ferry has the heads ForSequenceClassification, ForTokenClassification and "
      "ForImageClassification. Export any other to ONNX. For the encoder alone, set "
      "`architectures` to [\"AutoModel\"].";
  if (!config.is_set("architectures")) {
    const bool has_classifier = net.shape_of(cat({family.classifier, ".weight"})) != nullptr ||
                                net.shape_of("classifier.weight") != nullptr;
    if (!has_classifier) return Head::none;
    if (!is_text) return Head::example;
    fail(ErrorKind::format,
         {"It has a classifier, but its ", quote(config.file()), " names no `architectures`."},
         kAdvice);
  }
  if (config["architectures"].type() != Json::Type::array) config.reject("architectures");
  const std::string& name = config["architectures"].at(size_t{0}).string();
  if (ends_with(name, is_text ? "ForSequenceClassification" : "ForImageClassification"))
    return Head::example;
  if (is_text && ends_with(name, "ForTokenClassification")) return Head::token;
  for (const char* ending : {"Model", "ForMaskedLM", "ForPreTraining", "ForMaskedImageModeling"}) {
    if (ends_with(name, ending)) return Head::none;
  }
  config.refuse("architectures", kAdvice);
}

void add_head(Builder& net, Head head, const Family& family, const Encoded& encoded) {
  const Features& states = encoded.states;
  if (head == Head::none) return net.output(states.value, "last_hidden_state", encoded.shape);
  net.begin_part("head");
  if (head == Head::example) {
    const Features logits = classify(net, family.classifier, family.summarize(net, states));
    return net.output(logits.value, "logits", {kOpenSize, logits.width});
  }
  const Value tokens = net.sizes_of(states.value, 1, 2);
  const Features logits =
      classify(net, "classifier", {net.reshape(states.value, {-1, states.width}), states.width});
  const Value shape = net.concat({net.integers({-1}), tokens, net.integers({logits.width})}, 0);
  net.output(net.step("Reshape", {logits.value, shape}), "logits",
             {kOpenSize, kOpenSize, logits.width});
}

// As transformers' pipelines do it.
void annotate_logits(const Settings& config, int64_t count, Json& annotations) {
  const std::string problem = config.text("problem_type", "single_label_classification");
  if (problem == "regression") {
    annotations.add("outcome", "numeric");
    return;
  }
  const bool is_multiple = problem == "multi_label_classification";
  if (!is_multiple && problem != "single_label_classification") config.refuse("problem_type");
  const std::vector<std::string> labels = labels_in(config, count);
  // One score, such as a cross-encoder's, is not a choice among classes.
  if (labels.size() > 1) annotations.add("classes", labels);
  annotations.add("link", is_multiple || labels.size() == 1 ? "sigmoid" : "softmax");
}

}  // namespace ferry::formats::huggingface
