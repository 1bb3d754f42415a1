#include "text/folder.h"

#include <algorithm>

#include "core/crc32c.h"
#include "text/definition.h"
#include "text/tokenizer.h"

namespace ferry::text {
namespace {

template <class Body>
auto in_file(std::string_view name, Body body) {
  try {
    return body();
  } catch (Error& error) {
    error.details.push_back(cat({"That is in the tokeniser's ", name, "."}));
    throw;
  }
}

// Null if the file is absent.
Json json_in(const ReadFile& read, const std::string& name) {
  const std::optional<Bytes> bytes = read(name);
  return bytes ? in_file(name, [&] { return Json::parse(bytes->view); }) : Json();
}

Json with_entry(const Json& object, const std::string& key, const Json& value) {
  Json changed = Json::object({{key, value}});
  for (const Json::Member& member : object.members()) {
    if (member.first != key) changed.add(member.first, member.second);
  }
  return changed;
}

// What transformers knows besides tokenizer.json.
struct Configuration {
  Json tokenizer;
  Json special_tokens;
  Json sentences;
  Json model;

  // The spelling of a token such as "pad_token".
  std::string special(std::string_view role, std::string_view usual) const {
    const Json& token = tokenizer[role].is_null() ? special_tokens[role] : tokenizer[role];
    return string_or(token.type() == Json::Type::object ? token["content"] : token, usual);
  }

  // sentence-transformers keeps a cross-encoder's activation under one of these.
  bool is_cross_encoder() const {
    return !model["sbert_ce_default_activation_function"].is_null() ||
           !model["sentence_transformers"]["activation_fn"].is_null();
  }

  std::string family() const {
    const std::string name = string_or(tokenizer["tokenizer_class"], "");
    return name.substr(0, name.find("Tokenizer"));
  }
};

Json added_token(const std::string& content, const Json& id, bool is_normalized) {
  return Json::object({{"id", id}, {"content", content}, {"normalized", is_normalized}});
}

// The tokenizer.json that transformers makes of a vocab.txt, which has a token on each line.
Json wordpiece_definition(std::string_view lines, const Configuration& configuration,
                          const Json& added) {
  const std::string family = configuration.family();
  constexpr std::string_view kFamilies[] = {"",      "Bert",    "ConvBert",   "DistilBert",
                                            "MPNet", "Electra", "MobileBert", "SqueezeBert"};
  if (std::find(std::begin(kFamilies), std::end(kFamilies), family) == std::end(kFamilies))
    refuse("class", configuration.tokenizer["tokenizer_class"].string());
  Json vocabulary = Json::object();
  if (ends_with(lines, "\n")) lines.remove_suffix(1);
  for (const std::string_view line : split(without_byte_order_mark(lines), '\n')) {
    const std::string_view token = line.substr(0, line.size() - (ends_with(line, "\r") ? 1 : 0));
    vocabulary.add(std::string(token), vocabulary.members().size());
  }
  const bool is_mpnet = family == "MPNet";
  Json tokens = Json::array();
  const auto special = [&](std::string_view role, const char* bert, const char* mpnet) {
    const std::string name = configuration.special(role, is_mpnet ? mpnet : bert);
    const Json& id = vocabulary[name].is_null() ? added[name] : vocabulary[name];
    if (!id.is_null()) tokens.push(added_token(name, id, false));
    if (id.is_null() && role != "mask_token" && role != "pad_token")
      fail(ErrorKind::format, {"The vocabulary lacks its ", role, ", ", quote(name), "."});
    return Json(std::vector<Json>{name, id});
  };
  for (size_t i = 0; !added.is_null() && i < added.members().size(); ++i)
    tokens.push(added_token(added.members()[i].first, added.members()[i].second, true));
  special("pad_token", "[PAD]", "<pad>");
  special("mask_token", "[MASK]", "<mask>");
  Json definition = Json::object(
      {{"normalizer", Json::object({{"type", "BertNormalizer"}})},
       {"pre_tokenizer", Json::object({{"type", "BertPreTokenizer"}})},
       {"post_processor", Json::object({{"type", is_mpnet ? "RobertaProcessing" : "BertProcessing"},
                                        {"cls", special("cls_token", "[CLS]", "<s>")},
                                        {"sep", special("sep_token", "[SEP]", "</s>")}})}});
  const Json unknown = special("unk_token", "[UNK]", "[UNK]").at(0);
  definition.add("model", Json::object({{"type", "WordPiece"}, {"unk_token", unknown}}))
      .add("vocab", std::move(vocabulary));
  definition.add("added_tokens", std::move(tokens));
  return definition;
}

// transformers lets its configuration override some of a step's settings.
Json configured(const Json& step, const Configuration& configuration) {
  constexpr const char* kOverrides[][3] = {
      {"BertNormalizer", "do_lower_case", "lowercase"},
      {"BertNormalizer", "strip_accents", "strip_accents"},
      {"BertNormalizer", "tokenize_chinese_chars", "handle_chinese_chars"},
      {"ByteLevel", "add_prefix_space", "add_prefix_space"},
      {"RobertaProcessing", "add_prefix_space", "add_prefix_space"}};
  Json changed = step;
  // These two classes take tokenizer.json as it is.
  const std::string name = string_or(configuration.tokenizer["tokenizer_class"], "");
  if (name == "PreTrainedTokenizerFast" || name == "TokenizersBackend") return changed;
  for (const auto& [type, theirs, ours] : kOverrides) {
    const Json& stated = configuration.tokenizer[theirs];
    if (string_or(step["type"], "") == type && !stated.is_null())
      changed = with_entry(changed, ours, stated);
  }
  return changed;
}

Json normalizer_of(const Json& file, const Configuration& configuration) {
  Json normalizer = configured(file["normalizer"], configuration);
  if (!configuration.sentences["do_lower_case"].is_true()) return normalizer;
  const std::vector<Json> steps{Json::object({{"type", "Lowercase"}}), normalizer};
  return Json::object({{"type", "Sequence"}, {"normalizers", steps}});
}

// Those of tokenizer.json, and any others that the configuration lists.
Json added_tokens_of(const Json& file, const Configuration& configuration) {
  std::map<int64_t, Json> by_id;
  for (size_t i = 0; !file["added_tokens"].is_null() && i < file["added_tokens"].items().size();
       ++i)
    by_id[file["added_tokens"].at(i).at("id").integer()] = file["added_tokens"].at(i);
  const Json& listed = configuration.tokenizer["added_tokens_decoder"];
  for (size_t i = 0; !listed.is_null() && i < listed.members().size(); ++i) {
    const int64_t id = parse_integer(listed.members()[i].first).value_or(-1);
    by_id[id] = with_entry(listed.members()[i].second, "id", id);
  }
  Json tokens = Json::array();
  for (const auto& entry : by_id) tokens.push(entry.second);
  return tokens;
}

int64_t max_length_of(const Json& file, const Configuration& configuration,
                      std::optional<int64_t> most_positions) {
  // transformers writes 1e30 for no limit.
  constexpr double kLongest = 1 << 20;
  constexpr int64_t kUsual = 512;
  const Json positions = most_positions ? Json(*most_positions) : Json();
  for (const Json* stated :
       {&configuration.sentences["max_seq_length"], &configuration.tokenizer["model_max_length"],
        &positions, &file["truncation"]["max_length"]}) {
    if (!stated->is_null() && stated->real() >= 1 && stated->real() <= kLongest)
      return std::min(stated->integer(), positions.integer_or(INT64_MAX));
  }
  return kUsual;
}

Json annotation_of(const Json& file, const Configuration& configuration,
                   std::optional<int64_t> most_positions) {
  Json definition =
      Json::object({{"added_tokens", added_tokens_of(file, configuration)},
                    {"normalizer", normalizer_of(file, configuration)},
                    {"pre_tokenizer", configured(file["pre_tokenizer"], configuration)},
                    {"post_processor", configured(file["post_processor"], configuration)}});
  definition.add("model", file.at("model"));
  const Tokenizer tokenizer(definition);
  const int64_t padding = file["padding"]["pad_id"].integer_or(
      std::max({tokenizer.id_of(configuration.special("pad_token", "[PAD]")),
                tokenizer.id_of(configuration.special("pad_token", "<pad>")), 0}));
  const std::string side = string_or(configuration.tokenizer["truncation_side"],
                                     string_or(file["truncation"]["direction"], "right"));
  const std::string text = definition.dump();
  return Json::object({{"tokenizer", text},
                       {"checksum", crc32c_text(text)},
                       {"max_length", max_length_of(file, configuration, most_positions)},
                       {"keeps_end", side == "left" || side == "Left"},
                       {"takes_pairs", configuration.is_cross_encoder()},
                       {"pad_id", checked_id(padding)}});
}

}  // namespace

Json annotation_of_folder(const ReadFile& read, std::optional<int64_t> most_positions) {
  const Json file = json_in(read, "tokenizer.json");
  const std::optional<Bytes> lines = file.is_null() ? read("vocab.txt") : std::nullopt;
  if (file.is_null() && !lines) return {};
  const Configuration configuration{
      json_in(read, "tokenizer_config.json"), json_in(read, "special_tokens_map.json"),
      json_in(read, "sentence_bert_config.json"), json_in(read, "config.json")};
  return in_file("files", [&] {
    if (!lines) return annotation_of(file, configuration, most_positions);
    const Json added = json_in(read, "added_tokens.json");
    return annotation_of(wordpiece_definition(lines->view, configuration, added), configuration,
                         most_positions);
  });
}

}  // namespace ferry::text
