// BERT, and the text encoders that descend from it. Defaults are those of transformers' configs.
#include <algorithm>
#include <cstdlib>

#include "formats/huggingface/family.h"

namespace ferry::formats::huggingface {
namespace {

constexpr LayerNames kBertNames{
    "encoder.layer.",       "attention.self.query",   "attention.self.key",
    "attention.self.value", "attention.output.dense", "attention.output.LayerNorm",
    "intermediate.dense",   "output.dense",           "output.LayerNorm"};
constexpr LayerNames kMpnetNames{"encoder.layer.",     "attention.attn.q", "attention.attn.k",
                                 "attention.attn.v",   "attention.attn.o", "attention.LayerNorm",
                                 "intermediate.dense", "output.dense",     "output.LayerNorm"};
constexpr LayerNames kDistilBertNames{
    "transformer.layer.", "attention.q_lin",   "attention.k_lin",
    "attention.v_lin",    "attention.out_lin", "sa_layer_norm",
    "ffn.lin1",           "ffn.lin2",          "output_layer_norm"};

struct TextEncoder {
  Transformer transformer;
  int64_t width = 0;
  int64_t words = 0;
  int64_t positions = 0;
  int64_t token_types = 0;
  bool takes_token_types = false;  // otherwise every token has the first type

  // If given, tokens with this id have it as their position, and the others count on from it.
  std::optional<int64_t> padding_id;

  int64_t distance_buckets = 0;  // of MPNet's bias for the distance between two tokens
};

// Element [i, j] is j - i, as a float.
Value token_distances(Builder& net, const Value& ids) {
  const Value places = net.cast(token_places(net, ids), DType::f32);
  return net.step("Sub", {places, net.reshape(places, {-1, 1})});
}

// The running count is a product with a triangle of ones, since every device has kernels for that.
Value positions_after_padding(Builder& net, const Value& ids, int64_t padding_id) {
  const auto zero_or_one = [&](const Value& x) {
    return net.step("Clip", {x, net.number(0), net.number(1)});
  };
  const Value padding = net.number(static_cast<double>(padding_id));
  const Value is_counted =
      zero_or_one(net.step("Abs", {net.step("Sub", {net.cast(ids, DType::f32), padding})}));
  const Value triangle = zero_or_one(net.step("Add", {token_distances(net, ids), net.number(1)}));
  const Value counts = net.step("Mul", {net.step("MatMul", {is_counted, triangle}), is_counted});
  return net.cast(net.step("Add", {counts, padding}), DType::i64);
}

// Distances below 8 have a bucket each. After that, each bucket starts sqrt(2) times as far away,
// up to the 16th. Later tokens have 16 buckets of their own.
int64_t distance_bucket(int64_t distance) {
  int64_t bucket = std::min<int64_t>(std::abs(distance), 8);
  for (int64_t square = 128; bucket < 15 && distance * distance >= square; square *= 2) ++bucket;
  return distance > 0 ? bucket + 16 : bucket;
}

// [heads, tokens, tokens]
Value distance_bias(Builder& net, const TextEncoder& how, const Value& ids) {
  constexpr int64_t kFarthest = 128;
  const std::string name = "encoder.relative_attention_bias";
  Ints buckets;
  for (int64_t i = -kFarthest; i <= kFarthest; ++i) buckets.push_back(distance_bucket(i));
  const Value by_bucket =
      net.weight(name + ".weight", {how.distance_buckets, how.transformer.heads});
  const Value by_distance =
      net.transpose(net.layer(name, "Gather", {by_bucket, net.integers(buckets)}), {1, 0});
  const Value shifted = net.step("Add", {token_distances(net, ids), net.number(kFarthest)});
  const Value entries = net.step("Clip", {shifted, net.number(0), net.number(2 * kFarthest)});
  return net.step("Gather", {by_distance, net.cast(entries, DType::i64)},
                  {{"axis", Attribute::of_int(1)}});
}

Encoded encode_text(Builder& net, const TextEncoder& how) {
  const auto input = [&](const char* name) {
    return net.input(name, DType::i64, Shape{kOpenSize, kOpenSize});
  };
  const auto look_up = [&](const std::string& table, int64_t entries, const Value& indices) {
    const std::string name = cat({"embeddings.", table, "_embeddings"});
    return net.layer(name, "Gather", {net.weight(name + ".weight", {entries, how.width}), indices});
  };
  const Value ids = input("input_ids");
  const Value mask = input("attention_mask");
  Value sum = look_up("word", how.words, ids);
  if (how.token_types > 0) {
    const Value types = how.takes_token_types ? input("token_type_ids") : net.integer(0);
    sum = net.step("Add", {sum, look_up("token_type", how.token_types, types)});
  }
  net.begin_part("embeddings.positions");
  const Value positions =
      how.padding_id ? positions_after_padding(net, ids, *how.padding_id) : token_places(net, ids);
  sum = net.step("Add", {sum, look_up("position", how.positions, positions)});
  const Features embedded =
      layer_norm(net, "embeddings.LayerNorm", {sum, how.width}, how.transformer.epsilon);

  net.begin_part("encoder");
  Value bias = net.reshape(padding_penalty(net, mask), {0, 1, 1, -1});
  if (how.distance_buckets > 0) bias = net.step("Add", {bias, distance_bias(net, how, ids)});
  return {transformer_layers(net, how.transformer, embedded, bias),
          {kOpenSize, kOpenSize, how.width},
          how.positions - (how.padding_id ? *how.padding_id + 1 : 0)};
}

// The settings that BERT, RoBERTa and MPNet have in common.
TextEncoder bert_like(const Settings& config, const LayerNames& names, int64_t words) {
  if (config.text("position_embedding_type", "absolute") != "absolute")
    config.refuse("position_embedding_type");
  TextEncoder how;
  how.width = config.size("hidden_size", 768);
  how.words = config.size("vocab_size", words);
  how.positions = config.size("max_position_embeddings", 512);
  Transformer& layers = how.transformer;
  layers.names = names;
  layers.layers = config.size("num_hidden_layers", 12);
  layers.heads = config.size("num_attention_heads", 12);
  layers.head_width = head_width_in(config, "num_attention_heads", layers.heads, how.width);
  layers.inner_width = config.size("intermediate_size", 3072);
  layers.activation = activation_in(config, "hidden_act", "gelu");
  layers.epsilon = config.number("layer_norm_eps", 1e-12);
  return how;
}

bool tokenizer_gives_types(const Folder& folder) {
  const Settings tokenizer = folder.settings("tokenizer_config.json");
  if (!tokenizer.is_set("model_input_names")) return true;
  const std::vector<std::string> names = tokenizer["model_input_names"].strings();
  return std::find(names.begin(), names.end(), "token_type_ids") != names.end();
}

Encoded encode_bert(Builder& net, const Settings& config, const Folder& folder) {
  TextEncoder how = bert_like(config, kBertNames, 30522);
  how.token_types = config.size("type_vocab_size", 2);
  how.takes_token_types = tokenizer_gives_types(folder);
  return encode_text(net, how);
}

Encoded encode_roberta(Builder& net, const Settings& config, const Folder& /*folder*/) {
  TextEncoder how =
      bert_like(config, kBertNames, config.text("model_type") == "roberta" ? 50265 : 30522);
  how.token_types = config.size("type_vocab_size", 2);
  how.padding_id = config.number("pad_token_id", 1) == 0 ? 0 : config.size("pad_token_id", 1);
  if (*how.padding_id + 1 >= how.positions) config.reject("pad_token_id");
  return encode_text(net, how);
}

// transformers fixes MPNet's padding id and the buckets in use, whatever the config says.
Encoded encode_mpnet(Builder& net, const Settings& config, const Folder& /*folder*/) {
  TextEncoder how = bert_like(config, kMpnetNames, 30527);
  how.padding_id = 1;
  how.distance_buckets = config.size("relative_attention_num_buckets", 32);
  if (how.distance_buckets < 32) config.refuse("relative_attention_num_buckets");
  if (how.positions < 3) config.reject("max_position_embeddings");
  return encode_text(net, how);
}

// Sinusoidal positions need no code, since the checkpoint holds their table.
Encoded encode_distilbert(Builder& net, const Settings& config, const Folder& /*folder*/) {
  TextEncoder how;
  how.width = config.size("hidden_size", config.size("dim", 768));
  how.words = config.size("vocab_size", 30522);
  how.positions = config.size("max_position_embeddings", 512);
  Transformer& layers = how.transformer;
  layers.names = kDistilBertNames;
  layers.layers = config.size("num_hidden_layers", config.size("n_layers", 6));
  layers.heads = config.size("num_attention_heads", config.size("n_heads", 12));
  layers.head_width = head_width_in(config, "n_heads", layers.heads, how.width);
  layers.inner_width = config.size("hidden_dim", 3072);
  layers.activation = activation_in(config, "activation", "gelu");
  layers.epsilon = 1e-12;
  return encode_text(net, how);
}

Features dense_first_token(Builder& net, const Features& states, const char* name,
                           const char* activation) {
  return activate(net, activation, linear(net, name, first_token(net, states), states.width));
}

Features summarize_bert(Builder& net, const Features& states) {
  return dense_first_token(net, states, "pooler.dense", "tanh");
}

Features summarize_distilbert(Builder& net, const Features& states) {
  return dense_first_token(net, states, "pre_classifier", "relu");
}

Features summarize_roberta(Builder& net, const Features& states) {
  return dense_first_token(net, states, "classifier.dense", "tanh");
}

constexpr Family::Input kText = Family::Input::text;

}  // namespace

const Family kBert{"bert", "bert.", kText, encode_bert, summarize_bert, "classifier"};
const Family kDistilBert{"distilbert",      "distilbert.",        kText,
                         encode_distilbert, summarize_distilbert, "classifier"};
const Family kRoberta{"roberta",      "roberta.",        kText,
                      encode_roberta, summarize_roberta, "classifier.out_proj"};
const Family kXlmRoberta{"xlm-roberta",  "roberta.",        kText,
                         encode_roberta, summarize_roberta, "classifier.out_proj"};
const Family kMpnet{"mpnet",      "mpnet.",          kText,
                    encode_mpnet, summarize_roberta, "classifier.out_proj"};

}  // namespace ferry::formats::huggingface
