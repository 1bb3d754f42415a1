#include "text/vocabulary.h"

#include <algorithm>

#include "text/definition.h"
#include "text/pre_tokenizer.h"

namespace ferry::text {

Token Token::of(int32_t id, const Char* first, const Char* last) {
  const auto is_space = [](const Char& one) {
    return one.code == kByteLevelSpace || has(one.code, Property::space);
  };
  Token token{id, {first->origin.start, last[-1].origin.end}};
  for (const Char* at = first; at != last && is_space(*at); ++at) ++token.leading_spaces;
  for (const Char* at = last; at != first && is_space(at[-1]); --at) ++token.trailing_spaces;
  return token;
}

Vocabulary::Vocabulary(const Json& entries) {
  if (entries.type() == Json::Type::array) {
    for (const Json& entry : entries.items())
      names_.emplace_back(checked_id(static_cast<int64_t>(names_.size())), entry.at(0).string());
  } else {
    for (const auto& [name, id] : entries.members())
      names_.emplace_back(checked_id(id.integer()), name);
  }
  Trie::Entries spelt;
  spelt.reserve(names_.size());
  for (const auto& [id, name] : names_) spelt.emplace_back(codes_of(name), id);
  trie_ = Trie(std::move(spelt));
  if (!std::is_sorted(names_.begin(), names_.end())) std::sort(names_.begin(), names_.end());
}

std::string Vocabulary::name_of(int32_t id) const {
  const auto found = std::partition_point(names_.begin(), names_.end(),
                                          [&](const auto& entry) { return entry.first < id; });
  return found != names_.end() && found->first == id ? found->second : "";
}

int32_t Vocabulary::needed_id(std::string_view token) const {
  const int32_t id = id_of(token);
  if (id < 0) fail(ErrorKind::format, {"Its vocabulary lacks the token ", quote(token), "."});
  return id;
}

std::unique_ptr<Vocabulary> read_vocabulary(const Json& definition) {
  // Old files do not state the type.
  const char* apparent = !definition["merges"].is_null()                     ? "BPE"
                         : definition["vocab"].type() == Json::Type::array   ? "Unigram"
                         : definition["continuing_subword_prefix"].is_null() ? "WordLevel"
                                                                             : "WordPiece";
  const std::string type = string_or(definition["type"], apparent);
  if (definition["byte_fallback"].is_true()) refuse("setting", "byte_fallback");
  if (type == "WordPiece") return read_wordpiece(definition);
  if (type == "BPE") return read_bpe(definition);
  if (type == "Unigram") return read_unigram(definition);
  refuse("model", type);
}

}  // namespace ferry::text
