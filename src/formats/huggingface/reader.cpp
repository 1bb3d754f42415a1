#include "formats/huggingface/reader.h"

#include <algorithm>

#include "core/error.h"
#include "core/graph_check.h"
#include "formats/huggingface/heads.h"
#include "formats/huggingface/preprocessor.h"
#include "formats/huggingface/sentence_modules.h"
#include "formats/onnx/onnx_reader.h"
#include "os/files.h"
#include "text/folder.h"

namespace ferry::formats::huggingface {
namespace {

constexpr const Family* kFamilies[] = {&kBert,  &kDistilBert, &kRoberta, &kXlmRoberta,
                                       &kMpnet, &kVit,        &kDinov2,  &kResnet};

const Family& family_in(const Settings& config) {
  const std::string type = config.text("model_type");
  std::vector<std::string> known;
  for (const Family* family : kFamilies) {
    if (type == family->model_type) return *family;
    known.emplace_back(family->model_type);
  }
  // timm's configs have an `architecture` instead.
  const std::string name = type.empty() ? config.text("architecture") : type;
  fail(ErrorKind::unsupported,
       {name.empty() ? cat({"Its ", quote(config.file()), " names no model_type."})
                     : cat({"It is a ", quote(name), " model", type.empty() ? " from timm." : "."}),
        " The families that ferry builds are ", join(known, ", "), "."},
       kExportAdvice);
}

// Settings of any family that would change its answers.
void check_plain(const Settings& config) {
  for (const char* key : {"is_decoder", "is_causal", "pruned_heads", "quantization_config"}) {
    if (config.is_set(key)) config.refuse(key);
  }
  // Such a model brings its own code, whatever family it claims.
  if (config.part("auto_map").is_set("AutoModel")) config.refuse("auto_map");
}

// Drops the family's prefix, and gives old checkpoints' layer norms their present names.
NamedTensors with_plain_names(const NamedTensors& tensors, std::string_view prefix) {
  NamedTensors renamed;
  for (const auto& [key, tensor] : tensors) {
    std::string name = starts_with(key, prefix) ? key.substr(prefix.size()) : key;
    for (const auto& [from, to] :
         {std::pair{"LayerNorm.gamma", "weight"}, {"LayerNorm.beta", "bias"}}) {
      if (ends_with(name, from)) name = name.substr(0, name.rfind('.') + 1) + to;
    }
    if (!renamed.emplace(name, tensor).second)
      fail(ErrorKind::format, {"It has the weight ", quote(name), " under two names."});
  }
  return renamed;
}

void annotate_tokens(const SentenceModules& modules, std::optional<int64_t> most_tokens,
                     Json& annotations) {
  const std::string prompt = modules.prompt();
  if (!prompt.empty() && !modules.pools()) {
    fail(ErrorKind::unsupported,
         {"It has a default prompt, ", quote(prompt), ", which ferry adds only for embeddings."},
         "Set default_prompt_name to null in config_sentence_transformers.json, and paste the "
         "prompt before each text.");
  }
  const auto read = [&](const std::string& name) { return modules.encoder_folder().read(name); };
  Json annotation = text::annotation_of_folder(read, most_tokens);
  if (annotation.is_null()) return;
  if (!prompt.empty()) annotation.add("prompt", prompt);
  annotations.add("text", std::move(annotation));
}

const Port* port_named(const std::vector<Port>& ports, std::string_view name) {
  const auto found =
      std::find_if(ports.begin(), ports.end(), [&](const Port& port) { return port.name == name; });
  return found == ports.end() ? nullptr : &*found;
}

// model.onnx, or else the only ONNX file, in the folder or in its subfolder `onnx`.
std::optional<std::string> find_onnx_file(const std::string& path) {
  for (const std::string& folder : {path, path + "/onnx"}) {
    std::vector<std::string> names;
    for (const std::string& name : os::list_folder(folder)) {
      if (name == "model.onnx") return cat({folder, "/", name});
      if (ends_with(name, ".onnx")) names.push_back(name);
    }
    if (names.size() == 1) return cat({folder, "/", names[0]});
    if (names.empty()) continue;
    std::sort(names.begin(), names.end());
    fail(ErrorKind::format, {"It has several ONNX files: ", printable(join(names, ", ")), "."},
         "Load one of them by its own path, or name it model.onnx.");
  }
  return std::nullopt;
}

void pool_exported(Graph& graph, const SentenceModules& modules) {
  const Port states = graph.outputs[0];
  const Port* mask = port_named(graph.inputs, "attention_mask");
  if (mask == nullptr || is_float(mask->dtype) || (states.shape && states.shape->size() != 3)) {
    fail(ErrorKind::format,
         {"Its modules.json pools tokens, but its ONNX file lacks an attention_mask of integers, "
          "or gives no state for each token."},
         "Load the ONNX file by its own path.");
  }
  Builder net(graph);
  modules.add_to(net,
                 {states.dtype == DType::f32 ? states.name : net.cast(states.name, DType::f32),
                  states.shape ? states.shape->back() : kOpenSize},
                 mask->name);
  sort_and_check(graph);
}

// RoBERTa and its kin keep their first two positions for padding.
std::optional<int64_t> most_tokens_in(const Settings& config) {
  const std::string type = config.text("model_type");
  const bool skips_two = type.find("roberta") != std::string::npos || type == "mpnet" ||
                         type == "camembert" || type == "longformer";
  for (const char* key : {"max_position_embeddings", "n_positions"}) {
    if (config.number(key, 0) > 2) return config.size(key) - (skips_two ? 2 : 0);
  }
  return std::nullopt;
}

// An exported graph, with what the folder's other files say of its inputs and outputs.
Model complete_exported(Model model, const Folder& folder) {
  // A file that ferry exported has its own annotations.
  if (!model.annotations.members().empty()) return model;
  const SentenceModules modules(folder);
  const Settings config = modules.encoder_folder().settings("config.json");
  Graph& graph = model.graph;
  for (const char* name : {"sentence_embedding", "logits", "last_hidden_state"}) {
    if (const Port* main = port_named(graph.outputs, name)) graph.outputs = {Port(*main)};
  }
  if (modules.pools() && graph.outputs[0].name != "sentence_embedding")
    pool_exported(graph, modules);
  const Port& output = graph.outputs[0];
  const bool classifies = config.is_set("id2label") && config["architectures"].dump().find(
                                                           "Classification") != std::string::npos;
  if (classifies && output.name == "logits") {
    const int64_t stated =
        output.shape && !output.shape->empty() ? output.shape->back() : kOpenSize;
    const auto labels = static_cast<int64_t>(config["id2label"].members().size());
    annotate_logits(config, stated == kOpenSize ? labels : stated, model.annotations);
  }
  if (port_named(graph.inputs, "input_ids") != nullptr) {
    annotate_tokens(modules, most_tokens_in(config), model.annotations);
  } else if (graph.inputs.size() == 1 && graph.inputs[0].name == "pixel_values") {
    annotate_pixels(folder, config.text("model_type"), graph.inputs[0], model.annotations);
  }
  return model;
}

}  // namespace

bool is_model_folder(const std::string& path) {
  const auto has = [&](const char* name) {
    return os::kind_of(cat({path, "/", name})) == os::PathKind::file;
  };
  return has("config.json") || has("modules.json") || has("tokenizer.json") || has("vocab.txt") ||
         has("preprocessor_config.json") || has("model.safetensors");
}

Model build_model(const Folder& folder) {
  const SentenceModules modules(folder);
  const Folder& encoder = modules.encoder_folder();
  const Settings config = encoder.required_settings("config.json");
  const Family& family = family_in(config);
  const bool is_text = family.input == Family::Input::text;
  if (modules.pools() && !is_text) config.refuse("model_type", "Load it without its modules.json.");
  check_plain(config);

  Model model;
  model.origin = "huggingface";
  Builder net(model.graph);
  net.use_checkpoint(with_plain_names(encoder.weights(), family.prefix));
  const Head head = modules.pools() ? Head::none : head_named_in(config, family, net);
  const Encoded encoded = family.encode(net, config, encoder);
  if (modules.pools()) {
    modules.add_to(net, encoded.states, "attention_mask");
  } else {
    add_head(net, head, family, encoded);
  }
  if (head != Head::none)
    annotate_logits(config, model.graph.outputs[0].shape.value().back(), model.annotations);
  if (is_text) {
    annotate_tokens(modules, encoded.most_tokens, model.annotations);
  } else {
    annotate_pixels(encoder, family.model_type, model.graph.inputs[0], model.annotations);
  }
  sort_and_check(model.graph);
  return model;
}

Model read_folder(const Source& source) {
  source.refuse_iteration();
  source.log_reading(source.path);
  const Folder folder = Folder::on_disk(source.path);
  Source exported = source;
  try {
    return build_model(folder);
  } catch (const Error& error) {
    // Damaged weights are reported. The ONNX file stands in only for what is absent or unsupported.
    if (error.kind != ErrorKind::unsupported && folder.has_weights()) throw;
    exported.path = find_onnx_file(source.path).value_or("");
    if (exported.path.empty()) throw;
  }
  return complete_exported(onnx::read_file(exported), folder);
}

}  // namespace ferry::formats::huggingface
