#include "formats/huggingface/sentence_modules.h"

#include <algorithm>

#include "core/error.h"

namespace ferry::formats::huggingface {
namespace {

// Older files have a flag for each mode. Their results are joined in this order.
constexpr std::pair<const char*, const char*> kPoolingFlags[] = {
    {"pooling_mode_cls_token", "cls"},
    {"pooling_mode_max_tokens", "max"},
    {"pooling_mode_mean_tokens", "mean"},
    {"pooling_mode_mean_sqrt_len_tokens", "mean_sqrt_len_tokens"},
    {"pooling_mode_weightedmean_tokens", "weightedmean"},
    {"pooling_mode_lasttoken", "lasttoken"}};

// PyTorch's classes, and transformers' names for them.
constexpr std::pair<const char*, const char*> kTorchActivations[] = {
    {".Identity", "linear"}, {".Tanh", "tanh"}, {".ReLU", "relu"}, {".Sigmoid", "sigmoid"},
    {".GELU", "gelu"},       {".SiLU", "silu"}, {".Mish", "mish"}, {".LeakyReLU", "leaky_relu"}};

std::vector<std::string> pooling_modes(const Settings& config) {
  if (config["pooling_mode"].type() == Json::Type::array && config.is_set("pooling_mode"))
    return config["pooling_mode"].strings();
  if (config.is_set("pooling_mode")) return {config.text("pooling_mode")};
  std::vector<std::string> modes;
  for (const auto& [flag, mode] : kPoolingFlags) {
    if (config.flag(flag, false)) modes.emplace_back(mode);
  }
  if (modes.empty()) modes.emplace_back("mean");
  return modes;
}

Value at_least(Builder& net, const Value& x, double least) {
  return net.step("Max", {x, net.number(least)});
}

// Gives [n, width], or nothing for a mode that is not known. Padding is on the right.
std::optional<Value> pool_by(Builder& net, const std::string& mode, const Features& states,
                             const Value& mask) {
  if (mode == "cls") return first_token(net, states).value;
  if (mode == "max") {
    const Value penalty = net.reshape(padding_penalty(net, mask), {0, -1, 1});
    const Value by_feature = net.transpose(net.step("Add", {states.value, penalty}), {0, 2, 1});
    return net.reshape(net.reduce("ReduceMax", by_feature), {0, -1});
  }
  // The other modes are weighted sums.
  Value weights = net.step("Gather", {net.numbers({0, 1}), mask});
  if (mode == "weightedmean" || mode == "lasttoken") {
    const Value places = net.cast(token_places(net, mask), DType::f32);
    const Value counted = net.step("Mul", {weights, net.step("Add", {places, net.number(1)})});
    if (mode == "lasttoken") {
      const Value others = net.step("Sub", {net.reduce("ReduceSum", weights), net.number(1)});
      weights = net.step("Relu", {net.step("Sub", {counted, others})});
    } else {
      weights = counted;
    }
  } else if (mode != "mean" && mode != "mean_sqrt_len_tokens") {
    return std::nullopt;
  }
  Value total = at_least(net, net.reduce("ReduceSum", weights), 1e-9);
  if (mode == "mean_sqrt_len_tokens") total = net.step("Sqrt", {total});
  const Value sum = net.step("MatMul", {net.reshape(weights, {0, 1, -1}), states.value});
  return net.step("Div", {net.reshape(sum, {0, -1}), total});
}

Features pool(Builder& net, const Settings& config, const Features& states, const Value& mask) {
  std::vector<Value> parts;
  for (const std::string& mode : pooling_modes(config)) {
    const std::optional<Value> part = pool_by(net, mode, states, mask);
    if (!part) config.refuse("pooling_mode");
    parts.push_back(*part);
  }
  const int64_t width = states.width != kOpenSize ? states.width
                                                  : config.size(config.is_set("embedding_dimension")
                                                                    ? "embedding_dimension"
                                                                    : "word_embedding_dimension");
  return {net.concat(parts, 1), width * static_cast<int64_t>(parts.size())};
}

Features dense_module(Builder& net, const Settings& config, const Features& x) {
  const std::string function = config.text("activation_function", "torch.nn.Tanh");
  const auto* found = std::find_if(std::begin(kTorchActivations), std::end(kTorchActivations),
                                   [&](const auto& row) { return ends_with(function, row.first); });
  if (!starts_with(function, "torch.") || found == std::end(kTorchActivations))
    config.refuse("activation_function");
  const int64_t width = config.size("out_features");
  Features y =
      activate(net, found->second, linear(net, "linear", x, width, config.flag("bias", true)));
  if (!config.flag("use_residual", false)) return y;
  const Features residual = width == x.width ? x : linear(net, "residual", x, width, false);
  return {net.step("Add", {y.value, residual.value}), width};
}

Features normalize(Builder& net, const Features& x) {
  const Value squares = net.reduce("ReduceSum", net.step("Mul", {x.value, x.value}));
  return {net.step("Div", {x.value, at_least(net, net.step("Sqrt", {squares}), 1e-12)}), x.width};
}

// The settings of the first module, other than those that the tokeniser follows.
void check_transformer_module(const Settings& config, bool pools) {
  const std::string task = config.text("transformer_task", "feature-extraction");
  if (task != "feature-extraction" && (pools || task != "sequence-classification"))
    config.refuse("transformer_task");
  const Settings text = config.part("modality_config").part("text");
  if (pools && text.text("method_output_name", "last_hidden_state") != "last_hidden_state")
    text.refuse("method_output_name");
  for (const char* key : {"processing_kwargs", "config_args", "config_kwargs", "query_expansion"}) {
    if (config.is_set(key)) config.refuse(key);
  }
}

}  // namespace

SentenceModules::SentenceModules(const Folder& folder)
    : folder_(folder), encoder_folder_(folder), config_("", Json()) {
  const Settings list = folder.settings("modules.json");
  if (!list.exists()) return;
  config_ = folder.settings("config_sentence_transformers.json");
  if (list.json().type() != Json::Type::array || list.json().items().empty())
    fail(ErrorKind::format, {"Its ", quote(list.file()), " lists no modules."});
  for (const Json& item : list.json().items()) {
    const Settings module(list.file(), item);
    const std::string type = module.text("type");
    const std::string kind = type.substr(type.rfind('.') + 1);
    const bool is_in_place = modules_.empty()       ? kind == "Transformer"
                             : modules_.size() == 1 ? kind == "Pooling"
                                                    : kind == "Dense" || kind == "Normalize" ||
                                                          kind == "LayerNorm" || kind == "Dropout";
    if (!starts_with(type, "sentence_transformers.") || !is_in_place) {
      module.refuse("type",
                    "ferry follows a Transformer, then Pooling, then any of Dense, LayerNorm, "
                    "Dropout and Normalize. Export any other model to ONNX, and load that file.");
    }
    modules_.push_back({kind, module.text("path")});
  }
  encoder_folder_ = folder.within(modules_.front().path);
  modules_.erase(modules_.begin());
  check_transformer_module(encoder_folder_.settings("sentence_bert_config.json"), pools());
}

std::string SentenceModules::prompt() const {
  if (!config_.is_set("default_prompt_name")) return "";
  const std::string name = config_.text("default_prompt_name");
  const Settings prompts = config_.part("prompts");
  // In sentence-transformers, these two are empty unless they are listed.
  if (prompts[name].is_null() && name != "query" && name != "document")
    config_.reject("default_prompt_name");
  return prompts.text(name);
}

void SentenceModules::add_to(Builder& net, Features states, const Value& mask) const {
  Features x = std::move(states);
  for (const auto& [kind, path] : modules_) {
    const Folder folder = folder_.within(path);
    const bool has_weights = kind == "Dense" || kind == "LayerNorm";
    // A module with no folder of its own must not take the encoder's files for its own.
    const Settings config = has_weights || kind == "Pooling"
                                ? folder.required_settings("config.json")
                            : path.empty() ? Settings("", Json())
                                           : folder.settings("config.json");
    for (const char* key : {"module_input_name", "module_output_name"}) {
      if (config.text(key, "sentence_embedding") != "sentence_embedding") config.refuse(key);
    }
    net.use_checkpoint({});
    net.begin_part(path);
    if (has_weights) net.use_checkpoint(folder.weights(), path + ".");
    if (kind == "Pooling") {
      if (!config.flag("include_prompt", true) && !prompt().empty())
        config.refuse("include_prompt");
      x = pool(net, config, x, mask);
    }
    if (kind == "Dense") x = dense_module(net, config, x);
    if (kind == "LayerNorm") x = layer_norm(net, "norm", x, 1e-5);
    if (kind == "Normalize") x = normalize(net, x);
  }
  const int64_t kept = config_.size("truncate_dim", x.width);
  if (kept < x.width) x = {net.slice(x.value, 1, 0, kept), kept};
  net.output(x.value, "sentence_embedding", {kOpenSize, x.width});
}

}  // namespace ferry::formats::huggingface
