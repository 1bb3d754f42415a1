#include "text/tokenizer.h"

#include <algorithm>

#include "core/progress.h"
#include "text/definition.h"

namespace ferry::text {
namespace {

// How many tokens each of two texts keeps. The shorter has up to half of the room.
std::vector<size_t> shares_of(size_t first, size_t second, size_t room) {
  const size_t shorter = std::min({first, second, room / 2});
  if (first > second) return {room - shorter, shorter};
  return {shorter, room - shorter};
}

}  // namespace

Tokenizer::Tokenizer(const Json& definition)
    : vocabulary_(read_vocabulary(definition.at("model"))),
      normalizer_(definition["normalizer"]),
      raw_tokens_(definition["added_tokens"], *vocabulary_, nullptr),
      normalized_tokens_(definition["added_tokens"], *vocabulary_, &normalizer_),
      pre_tokenizer_(definition["pre_tokenizer"]),
      post_processor_(definition["post_processor"]) {
  if (definition["added_tokens"].is_null()) return;
  for (const Json& token : definition["added_tokens"].items())
    added_names_[checked_id(token.at("id").integer())] = token.at("content").string();
}

std::vector<Token> Tokenizer::tokens_of(std::string_view text, size_t enough) const {
  std::vector<Token> tokens;
  const auto spell = [&](Chars run) {
    const Words words = pre_tokenizer_(std::move(run));
    size_t start = 0;
    for (const size_t end : words.ends) {
      if (tokens.size() > enough) break;
      vocabulary_->spell(words.chars.data() + start, words.chars.data() + end, tokens);
      start = end;
    }
  };
  raw_tokens_.divide(chars_of(text), tokens, [&](Chars run) {
    if (tokens.size() <= enough)
      normalized_tokens_.divide(normalizer_(std::move(run)), tokens, spell);
  });
  progress::beat();
  return tokens;
}

Encoding Tokenizer::encode(const std::vector<std::string_view>& texts,
                           Truncation truncation) const {
  const size_t specials = post_processor_.specials_for(texts.size());
  if (truncation.max_length < static_cast<int64_t>(specials + texts.size())) {
    fail(ErrorKind::input,
         {"A max_length of ", truncation.max_length, " leaves no room for text beside ", specials,
          " special tokens."},
         "Raise it with `ferry_annotate(text = )`.");
  }
  const size_t room = truncation.max_length - specials;
  const bool needs_all = truncation.keeps_end || texts.size() > 1;
  std::vector<std::vector<Token>> parts;
  parts.reserve(texts.size());
  for (const std::string_view text : texts)
    parts.push_back(tokens_of(text, needs_all ? SIZE_MAX : room));
  const std::vector<size_t> shares =
      parts.size() == 1 ? std::vector{room} : shares_of(parts[0].size(), parts[1].size(), room);
  bool is_truncated = false;
  for (size_t i = 0; i < parts.size(); ++i) {
    std::vector<Token>& part = parts[i];
    if (part.size() <= shares[i]) continue;
    is_truncated = true;
    if (truncation.keeps_end)
      part.erase(part.begin(), part.end() - static_cast<ptrdiff_t>(shares[i]));
    part.resize(shares[i]);
  }
  Encoding encoding = post_processor_(parts);
  encoding.is_truncated = is_truncated;
  return encoding;
}

int32_t Tokenizer::id_of(std::string_view token) const {
  const int32_t known = vocabulary_->id_of(token);
  for (const auto& [id, name] : added_names_) {
    if (known < 0 && name == token) return id;
  }
  return known;
}

std::string Tokenizer::name_of(int32_t id) const {
  const auto added = added_names_.find(id);
  return added != added_names_.end() ? added->second : vocabulary_->name_of(id);
}

}  // namespace ferry::text
