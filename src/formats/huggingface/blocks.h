// The parts that families share. Each takes its weights from under the name that it is given.
#pragma once

#include "formats/huggingface/builder.h"
#include "formats/huggingface/folder.h"

namespace ferry::formats::huggingface {

// A value with `width` features on its last axis or, for an image, that many channels.
struct Features {
  Value value;
  int64_t width;
};

// `x` is a matrix. The result is multiplied by `scale`.
Features linear(Builder& net, const std::string& name, const Features& x, int64_t width,
                bool has_bias = true, double scale = 1);

Features layer_norm(Builder& net, const std::string& name, const Features& x, double epsilon);

// Activations go by transformers' names for them. activation_in() refuses one that ferry lacks.
std::string activation_in(const Settings& config, std::string_view key, std::string_view fallback);
Features activate(Builder& net, std::string_view name, const Features& x);

// From [n, tokens, width] to [n, width].
Features first_token(Builder& net, const Features& x);

// The integers from 0 to tokens - 1, for an `x` of shape [n, tokens, ...].
Value token_places(Builder& net, const Value& x);

// From an attention mask, 0 for a token and a huge negative number for padding.
Value padding_penalty(Builder& net, const Value& mask);

// What a family calls the parts of one transformer layer.
struct LayerNames {
  const char* layers;  // a layer's number follows this
  const char* query;
  const char* key;
  const char* value;
  const char* attention_output;
  const char* attention_norm;
  const char* widen;
  const char* narrow;
  const char* feed_forward_norm;
};

struct Transformer {
  LayerNames names;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t head_width = 0;
  int64_t inner_width = 0;  // of the feed-forward part
  std::string activation;
  double epsilon = 0;
  bool has_query_bias = true;    // and biases for keys and values
  bool norms_first = false;      // before each branch, and not after its sum
  bool scales_branches = false;  // by DINOv2's layer scales
  bool is_gated = false;         // half of the widened features multiply the activated half
};

// The width of each of a setting's number of heads.
int64_t head_width_in(const Settings& config, std::string_view heads_key, int64_t heads,
                      int64_t width);

// `x` and the result are [n, tokens, width]. `score_bias` is added to every layer's attention
// scores, unless it is empty.
Features transformer_layers(Builder& net, const Transformer& how, Features x,
                            const Value& score_bias);

}  // namespace ferry::formats::huggingface
