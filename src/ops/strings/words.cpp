#include "ops/strings/words.h"

#include <algorithm>
#include <utility>

#include "ops/strings/families.h"
#include "text/unicode.h"

namespace ferry::ops::strings {

Normalizing Normalizing::read(const Node& node) {
  const std::string action = node.string("case_change_action", "NONE");
  const std::string locale = node.string("locale", "en_US");
  if (action != "NONE" && action != "LOWER" && action != "UPPER")
    fail(ErrorKind::format, {"It has the unknown action ", quote(action), "."});
  if (starts_with(locale, "tr") || starts_with(locale, "az"))
    fail(ErrorKind::unsupported, {"ferry lacks the dotless i of locale ", quote(locale), "."});
  Normalizing rule;
  if (action != "NONE") rule.change_ = action == "LOWER" ? text::lower_of : text::upper_of;
  if (node.integer("is_case_sensitive", 0) == 0) rule.comparing_ = text::lower_of;
  rule.is_ascii_ = locale == "C" || locale == "POSIX";
  for (const std::string& word : node.strings("stopwords"))
    rule.stop_words_.insert(rule.in_case(word, rule.comparing_));
  return rule;
}

bool Normalizing::drops(std::string_view text) const {
  return has_stop_words() && stop_words_.count(in_case(text, comparing_)) > 0;
}

std::string Normalizing::in_case(std::string_view text, Change change) const {
  if (change == nullptr) return std::string(text);
  std::string result;
  result.reserve(text.size());
  for (size_t at = 0; at < text.size();) {
    const char32_t code = text::next_code(text, at);
    text::append_utf8(is_ascii_ && code >= 0x80 ? code : change(code), result);
  }
  return result;
}

Tokenizing Tokenizing::read(const Node& node) {
  Tokenizing settings;
  settings.are_separators = node.has("separators");
  settings.has_marks = node.integer("mark", 0) != 0;
  settings.least_characters = node.integer("mincharnum", 1);
  settings.padding = node.string("pad_value", "");
  const std::vector<std::string> patterns =
      node.strings("separators", {node.string("tokenexp", "")});
  if (patterns.empty() || settings.least_characters < 1 ||
      (!settings.are_separators && patterns[0].empty()))
    fail(ErrorKind::format, {"It needs a pattern or separators, and a positive least length."});
  if (patterns.size() == 1 && patterns[0] == (settings.are_separators ? "" : ".")) return settings;
  size_t steps = 0;
  for (const std::string& pattern : patterns) {
    steps += 1 + settings.patterns.emplace_back(text::Regex::parse(pattern)).steps.size();
    if (steps > text::kMostRegexSteps + 1)
      fail(ErrorKind::format, {"Its separators have over ", text::kMostRegexSteps, " steps."});
  }
  return settings;
}

TokenFinder::TokenFinder(const Tokenizing& settings) : settings_(settings) {
  for (const text::Regex& pattern : settings.patterns) matchers_.emplace_back(pattern);
}

bool TokenFinder::is_long_enough(std::string_view token) const {
  const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
  return std::count_if(token.begin(), token.end(), starts_character) >= settings_.least_characters;
}

// After a match that cannot be used, the search goes on one character later.
void TokenFinder::divide(text::Matcher& matcher, std::string_view text, Tokens& tokens) const {
  size_t at = 0;
  while (const std::optional<std::string_view> match = matcher.find(text, at)) {
    size_t start = match->data() - text.data();
    const std::string_view token = settings_.are_separators ? text.substr(at, start - at) : *match;
    const bool is_kept = is_long_enough(token);
    if (is_kept) tokens.push_back(token);
    if (start == text.size()) return;
    at = start + match->size();
    if (settings_.are_separators ? !match->empty() : is_kept) continue;
    text::next_code(text, start);
    at = start;
  }
  if (settings_.are_separators && is_long_enough(text.substr(at)))
    tokens.push_back(text.substr(at));
}

Tokens TokenFinder::tokens_of(std::string_view text) {
  progress::beat();
  Tokens tokens;
  for (size_t at = 0; matchers_.empty() && at < text.size();) {
    const size_t start = at;
    text::next_code(text, at);
    tokens.push_back(text.substr(start, at - start));
  }
  for (size_t i = 0; i < matchers_.size(); ++i) {
    const Tokens pieces = i == 0 ? Tokens{text} : std::exchange(tokens, {});
    for (const std::string_view piece : pieces) divide(matchers_[i], piece, tokens);
  }
  return tokens;
}

void TokenFinder::align(std::vector<Tokens>& lists) const {
  size_t longest = 0;
  for (const Tokens& tokens : lists) longest = std::max(longest, tokens.size());
  if (longest == 0) return;
  for (Tokens& tokens : lists) {
    if (settings_.has_marks) {
      tokens.insert(tokens.begin(), "\x02");
      tokens.emplace_back("\x03");
    }
    tokens.resize(longest + (settings_.has_marks ? 2 : 0), settings_.padding);
  }
}

}  // namespace ferry::ops::strings
