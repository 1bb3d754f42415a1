// A family is one architecture of transformers, as config.json's `model_type` names it.
#pragma once

#include "formats/huggingface/blocks.h"

namespace ferry::formats::huggingface {

// What a family makes of its inputs, before any head.
struct Encoded {
  Features states;
  Shape shape;  // of the states, as far as it is known
  std::optional<int64_t> most_tokens = std::nullopt;
};

struct Family {
  enum class Input { text, image };

  const char* model_type;
  const char* prefix;  // of the encoder's weights, in a checkpoint that has a head
  Input input;

  // Adds the graph's inputs too.
  Encoded (*encode)(Builder& net, const Settings& config, const Folder& folder);

  // The head that classifies a whole text or image: a row of features for each, then a dense layer.
  Features (*summarize)(Builder& net, const Features& states);
  const char* classifier;
};

extern const Family kBert, kDistilBert, kRoberta, kXlmRoberta, kMpnet;
extern const Family kVit, kDinov2, kResnet;

}  // namespace ferry::formats::huggingface
