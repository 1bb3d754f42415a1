// A Keras model as its JSON describes it: a tree of layers. A model is a layer too.
#pragma once

#include "core/graph.h"

namespace ferry::formats::keras {

// Also how often layers may be called, counting a shared model's layers at each of its calls.
constexpr int64_t kMostLayers = 100'000;

struct Translator;

struct Layer {
  std::string kind;  // its class, as in "Dense"
  std::string name;
  const Json* entry = nullptr;  // with its `config` and its `inbound_nodes`
  const Json* config = nullptr;

  // For a plain function of tensors, its name, as in "reduce_mean". Otherwise empty.
  std::string operation;
  bool is_custom = false;

  // A model's layers, a wrapper's, or the cells of an RNN.
  std::vector<Layer> parts;

  // A Bidirectional's second layer, where the file leaves it to be the first one's mirror image.
  bool is_mirrored = false;

  const Translator* translator = nullptr;
  std::vector<Tensor> weights;  // in the order in which Keras makes them

  const Json& operator[](std::string_view setting) const { return (*config)[setting]; }
  bool flag(std::string_view setting, bool fallback = false) const;
  bool is_model() const { return kind == "Functional" || kind == "Sequential"; }
};

// Replaces tuples, arrays and the other objects that Python tags by their plain values.
Json untagged(const Json& json);

// `version` is Keras's major one. The layer points into `entry`, which must be untagged.
Layer read_layer(const Json& entry, int version);

// As Keras does it: "PReLU" gives "p_re_lu", and "Conv2D" "conv2d".
std::string snake_case(std::string_view name);

// The name of a layer's type, or of its policy for types. "float32" if it has none.
std::string policy_of(const Layer& layer);

// Python takes a number for a flag too, and people do pass 1.
bool truth_of(const Json& value, bool fallback);

inline bool is_array(const Json& json) { return json.type() == Json::Type::array; }
inline bool is_object(const Json& json) { return json.type() == Json::Type::object; }
inline bool has_text(const Json& json, std::string_view text) {
  return json.is_string() && json.string() == text;
}

}  // namespace ferry::formats::keras
