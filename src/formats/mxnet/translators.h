// MXNet's operators at inference, each as the ONNX nodes that compute the same.
#pragma once

#include <functional>

#include "formats/mxnet/importer.h"

namespace ferry::formats::mxnet {

using Translator = std::function<Operand(const Layer&)>;

const Translator* find_translator(const std::string& op);

// Loss layers, whose inputs after the first matter only in training.
bool takes_label(const std::string& op);

class Translators {
 public:
  // `names` are an operator's aliases, separated by spaces.
  void add(std::string_view names, const Translator& translator);
  const Translator* find(const std::string& op) const;

 private:
  std::map<std::string, Translator> by_name_;
};

void declare_layers(Translators& table);
void declare_tensor_operators(Translators& table);

inline Operand with_rank(Operand operand, std::optional<int64_t> rank) {
  return {std::move(operand.name), rank};
}

}  // namespace ferry::formats::mxnet
