#include "formats/mxnet/translators.h"

namespace ferry::formats::mxnet {

void Translators::add(std::string_view names, const Translator& translator) {
  for (const std::string_view name : split(names, ' ')) by_name_.emplace(name, translator);
}

const Translator* Translators::find(const std::string& op) const {
  const auto found = by_name_.find(op);
  return found == by_name_.end() ? nullptr : &found->second;
}

const Translator* find_translator(const std::string& op) {
  static const Translators table = [] {
    Translators all;
    declare_layers(all);
    declare_tensor_operators(all);
    return all;
  }();
  return table.find(op);
}

bool takes_label(const std::string& op) { return op == "Softmax" || ends_with(op, "Output"); }

}  // namespace ferry::formats::mxnet
