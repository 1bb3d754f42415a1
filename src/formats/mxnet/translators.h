// MXNet's operators at inference, each as the ONNX nodes that compute the same.
#pragma once

#include <functional>

#include "formats/mxnet/building.h"

namespace ferry::formats::mxnet {

using Translator = std::function<Operand(const Layer&)>;

const std::map<std::string, Translator>& all_translators();
const Translator* find_translator(const std::string& op);

// Loss layers, whose inputs after the first matter only in training.
bool takes_label(const std::string& op);

class Translators {
 public:
  // `names` are an operator's aliases, separated by spaces.
  void add(std::string_view names, const Translator& translator);

  std::map<std::string, Translator> by_name;
};

void declare_arithmetic(Translators& table);
void declare_layers(Translators& table);
void declare_normalizations(Translators& table);
void declare_selections(Translators& table);
void declare_sequences(Translators& table);
void declare_shapes(Translators& table);
void declare_windows(Translators& table);

}  // namespace ferry::formats::mxnet
