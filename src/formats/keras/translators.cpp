#include "formats/keras/translators.h"

#include <algorithm>
#include <set>

namespace ferry::formats::keras {
namespace {

const Translators& all_translators() {
  static const Translators table = [] {
    Translators all;
    for (const auto declare :
         {declare_activations, declare_arithmetic, declare_attention, declare_dense,
          declare_encodings, declare_images, declare_indexing, declare_merging, declare_models,
          declare_normalizations, declare_recurrent, declare_reshaping, declare_windows})
      declare(all);
    return all;
  }();
  return table;
}

// A setting that a later Keras adds is off by default.
bool is_off(const Json& value) {
  return value.is_null() || (value.type() == Json::Type::boolean && !value.boolean());
}

bool is_followed(const Layer& layer, const std::string& setting, const Json& value) {
  constexpr std::string_view kCommon =
      "name trainable dtype autocast batch_input_shape batch_shape input_shape input_dim seed "
      "training mask";
  const std::string_view kind = std::string_view(setting).substr(setting.rfind('_') + 1);
  return is_off(value) || is_listed(setting, kCommon) || is_listed(setting, kFirstArguments) ||
         is_listed(kind, "initializer regularizer constraint") ||
         is_listed(setting, layer.translator->settings) || layer.translator->settings == "*" ||
         (!layer.operation.empty() && is_listed(setting, "function node_def constants"));
}

class GapFinder {
 public:
  GapFinder(int version, bool is_from_theano)
      : version_(version), is_from_theano_(is_from_theano) {}

  void visit(Layer& layer) {
    for (Layer& part : layer.parts) visit(part);
    layer.translator = all_translators().find(layer);
    if (layer.translator == nullptr) return note_unknown(layer);
    const auto note = [&](Pieces what) {
      gaps.insert(cat({shown_kind(layer), " with ", cat(what)}));
    };
    for (const auto& [setting, value] : layer.config->members()) {
      if (!is_followed(layer, setting, value)) note({quote(setting)});
      if (ends_with(setting, "activation")) visit_activation(value);
    }
    if (is_from_theano_ && layer.kind.find("Conv") != std::string::npos) note({"Theano's kernels"});
    const std::string policy = policy_of(layer);
    if (policy == "string") gaps.insert("text as an input");
    if (policy.find("_from_") != std::string::npos || policy.find("Policy") != std::string::npos)
      note({"quantised weights"});
  }

  std::set<std::string> gaps;

 private:
  void note_unknown(const Layer& layer) {
    gaps.insert(cat({layer.is_custom           ? "the custom layer "
                     : layer.operation.empty() ? "the layer "
                                               : "",
                     shown_kind(layer)}));
  }

  void visit_activation(const Json& setting) {
    const std::string name = activation_name(setting);
    if (name.empty()) {
      Layer inner = read_layer(setting, version_);
      if (is_listed(inner.kind, "Activation ELU LeakyReLU ReLU Softmax ThresholdedReLU"))
        return visit(inner);
      gaps.insert("the activation " + shown_kind(inner));
    } else if (!is_activation(name)) {
      gaps.insert("the activation " + quote(name));
    }
  }

  int version_;
  bool is_from_theano_;
};

}  // namespace

bool is_listed(std::string_view name, std::string_view list) {
  const std::vector<std::string_view> names = split(list, ' ');
  return std::find(names.begin(), names.end(), name) != names.end();
}

void Translators::add(std::string_view names, const Translator& translator) {
  for (const std::string_view name : split(names, ' ')) by_name_.emplace(name, translator);
}

const Translator* Translators::find(const Layer& layer) const {
  const bool is_operation = !layer.operation.empty();
  const std::string& name = is_operation ? layer.operation : layer.kind;
  // Neither may be taken for the other.
  if (layer.is_custom || is_operation != (snake_case(name) == name)) return nullptr;
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &found->second;
}

void find_translators(Layer& model, int version, bool is_from_theano) {
  GapFinder finder(version, is_from_theano);
  finder.visit(model);
  if (!finder.gaps.empty()) refuse({finder.gaps.begin(), finder.gaps.end()});
}

Flows translate(Network& net, const Layer& layer, Arguments arguments) {
  return net.add_layer(layer.name, layer.kind, [&] {
    for (const auto& [name, value] : arguments.named.members()) {
      if (!is_followed(layer, name, value))
        refuse({cat({shown_kind(layer), " with ", quote(name)})});
    }
    const Call call(net, layer, std::move(arguments));
    Flows results = layer.translator->translate(call);
    if (layer.translator->keeps_mask) results.at(0).mask = call.mask_of(call.inputs()[0]);
    for (Flow& result : results) {
      if (!layer.operation.empty()) result.mask.clear();
    }
    return results;
  });
}

WeightCounts weight_counts(const Layer& layer) {
  return layer.translator->counts == nullptr ? WeightCounts{} : layer.translator->counts(layer);
}

std::string shown_kind(const Layer& layer) {
  constexpr size_t kLongest = 80;
  if (layer.operation.empty()) return printable(layer.kind.substr(0, kLongest));
  return "the operation " + printable(layer.operation.substr(0, kLongest));
}

void refuse(const std::vector<std::string>& gaps) {
  const bool has_lambda = std::count(gaps.begin(), gaps.end(), "the layer Lambda") > 0;
  fail(ErrorKind::unsupported, {"It uses what ferry lacks: ", join(gaps, ", "), "."},
       cat({has_lambda ? "A Lambda is Python code, which ferry never runs. " : "",
            "Build the model from Keras's other layers and give it the same weights, or export it "
            "to ONNX: `model.export(\"model.onnx\", format = \"onnx\")` in Keras 3, or tf2onnx in "
            "Keras 2."}));
}

void fail_weight_count(const Layer& layer, size_t wanted, size_t found) {
  fail(ErrorKind::format,
       {"Layer ", quote(layer.name), " (", shown_kind(layer), ") takes ", wanted,
        " weights, but the file has ", found, " for it."},
       "Check that the model was built before it was saved, and that the layer is Keras's own.");
}

}  // namespace ferry::formats::keras
