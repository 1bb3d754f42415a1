#include "text/normalizer.h"

#include <algorithm>

#include "text/charsmap.h"
#include "text/definition.h"

namespace ferry::text {
namespace {

Chars without(Chars chars, Property property) {
  const auto is_dropped = [&](const Char& one) { return has(one.code, property); };
  chars.erase(std::remove_if(chars.begin(), chars.end(), is_dropped), chars.end());
  return chars;
}

Chars cleaned(Chars chars) {
  chars = without(std::move(chars), Property::invisible);
  for (Char& one : chars) one.code = has(one.code, Property::space) ? U' ' : one.code;
  return chars;
}

bool is_ideograph(char32_t code) {
  constexpr char32_t kRanges[][2] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                     {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                     {0x2F800, 0x2FA1F}};
  for (const auto& [first, last] : kRanges) {
    if (code <= last) return code >= first;
  }
  return false;
}

Chars with_ideographs_apart(const Chars& chars) {
  Chars out;
  out.reserve(chars.size());
  for (const Char& one : chars) {
    if (is_ideograph(one.code)) {
      out.insert(out.end(), {{' ', one.origin}, one, {' ', one.origin}});
    } else {
      out.push_back(one);
    }
  }
  return out;
}

Chars stripped(Chars chars, bool left, bool right) {
  const auto is_visible = [](const Char& one) { return !has(one.code, Property::space); };
  while (right && !chars.empty() && !is_visible(chars.back())) chars.pop_back();
  if (left) chars.erase(chars.begin(), std::find_if(chars.begin(), chars.end(), is_visible));
  return chars;
}

// Gives the length of what matches at `first`, or 0.
using Pattern = std::function<size_t(const Char* first, const Char* last)>;

// The only regular expressions are those for runs of blanks that SentencePiece's models have.
Pattern pattern_of(const Json& pattern) {
  if (!pattern["String"].is_null()) {
    const std::u32string wanted = codes_of(pattern["String"].string());
    if (wanted.empty()) refuse("pattern", "");
    return [wanted](const Char* first, const Char* last) -> size_t {
      const auto is_same = [](char32_t code, const Char& one) { return code == one.code; };
      const auto stop = std::mismatch(wanted.begin(), wanted.end(), first, last, is_same).first;
      return stop == wanted.end() ? wanted.size() : 0;
    };
  }
  const std::string& regex = pattern.at("Regex").string();
  if (regex != " {2,}" && regex != "\\s+") refuse("regular expression", regex);
  return [is_any = regex == "\\s+"](const Char* first, const Char* last) -> size_t {
    const Char* at = first;
    while (at != last && (is_any ? has(at->code, Property::space) : at->code == ' ')) ++at;
    return is_any || at - first > 1 ? at - first : 0;
  };
}

Chars replaced(const Chars& chars, const Pattern& pattern, const std::u32string& content) {
  Chars out;
  for (const Char *at = chars.data(), *last = at + chars.size(); at != last;) {
    const size_t length = pattern(at, last);
    if (length == 0) {
      out.push_back(*at++);
      continue;
    }
    at += length;
    for (const char32_t code : content) out.push_back({code, at[-1].origin});
    check_growth(chars.size(), out.size());
  }
  return out;
}

Chars prepended(Chars chars, const std::u32string& prefix) {
  if (chars.empty()) return chars;
  chars.insert(chars.begin(), prefix.size(), Char(chars[0]));
  for (size_t i = 0; i < prefix.size(); ++i) chars[i].code = prefix[i];
  return chars;
}

}  // namespace

Normalizer::Normalizer(const Json& definition) {
  for (const Json* step : steps_of(definition, "normalizers")) add(*step);
}

void Normalizer::add(const Json& step) {
  const std::string& type = step.at("type").string();
  if (type == "BertNormalizer") {
    const bool lowers = flag_or(step["lowercase"], true);
    if (flag_or(step["clean_text"], true)) steps_.emplace_back(cleaned);
    if (flag_or(step["handle_chinese_chars"], true)) steps_.emplace_back(with_ideographs_apart);
    if (flag_or(step["strip_accents"], lowers)) {
      steps_.emplace_back(
          [](const Chars& chars) { return without(decomposed(chars, false), Property::accent); });
    }
    if (lowers) steps_.emplace_back(lowercased);
  } else if (type == "NFD" || type == "NFKD" || type == "NFC" || type == "NFKC") {
    steps_.emplace_back(
        [is_compatible = type[2] == 'K'](const Chars& x) { return decomposed(x, is_compatible); });
    if (type.back() == 'C') steps_.emplace_back(composed);
  } else if (type == "Lowercase") {
    steps_.emplace_back(lowercased);
  } else if (type == "StripAccents") {
    steps_.emplace_back([](Chars chars) { return without(std::move(chars), Property::mark); });
  } else if (type == "Strip") {
    steps_.emplace_back(
        [left = step["strip_left"].is_true(), right = step["strip_right"].is_true()](Chars chars) {
          return stripped(std::move(chars), left, right);
        });
  } else if (type == "Replace") {
    steps_.emplace_back([pattern = pattern_of(step.at("pattern")),
                         content = codes_of(step.at("content").string())](const Chars& chars) {
      return replaced(chars, pattern, content);
    });
  } else if (type == "Prepend") {
    steps_.emplace_back([prefix = codes_of(step.at("prepend").string())](Chars chars) {
      return prepended(std::move(chars), prefix);
    });
  } else if (type == "Precompiled") {
    steps_.emplace_back(Charsmap(step.at("precompiled_charsmap").string()));
  } else {
    refuse("normaliser", type);
  }
}

Chars Normalizer::operator()(Chars chars) const {
  const size_t length = chars.size();
  for (const auto& step : steps_) {
    chars = step(std::move(chars));
    check_growth(length, chars.size());
  }
  return chars;
}

}  // namespace ferry::text
