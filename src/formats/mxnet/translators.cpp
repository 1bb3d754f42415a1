#include "formats/mxnet/translators.h"

namespace ferry::formats::mxnet {

void Translators::add(std::string_view names, const Translator& translator) {
  for (const std::string_view name : split(names, ' ')) by_name.emplace(name, translator);
}

const std::map<std::string, Translator>& all_translators() {
  static const Translators table = [] {
    Translators all;
    for (const auto declare :
         {declare_arithmetic, declare_layers, declare_normalizations, declare_selections,
          declare_sequences, declare_shapes, declare_windows})
      declare(all);
    return all;
  }();
  return table.by_name;
}

const Translator* find_translator(const std::string& op) {
  const auto found = all_translators().find(op);
  return found == all_translators().end() ? nullptr : &found->second;
}

bool takes_label(const std::string& op) { return op == "Softmax" || ends_with(op, "Output"); }

}  // namespace ferry::formats::mxnet
