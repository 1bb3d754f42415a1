#include "text/pre_tokenizer.h"

#include <algorithm>

#include "text/definition.h"

namespace ferry::text {
namespace {

// Drops spaces, and also divides two neighbours if they `part`.
PreTokenizer::Step at_spaces(bool (*part)(char32_t, char32_t)) {
  return [part](const Char* first, const Char* last, Words& out) {
    for (const Char* at = first; at != last; ++at) {
      const bool is_space = has(at->code, Property::space);
      if (is_space || (at != first && part(at[-1].code, at->code))) out.end_word();
      if (!is_space) out.chars.push_back(*at);
    }
  };
}

PreTokenizer::Step metaspace(const Json& step) {
  const std::u32string marks = codes_of(step.at("replacement").string());
  if (marks.size() != 1) fail(ErrorKind::format, {"Metaspace's replacement is not one character."});
  const std::string scheme = string_or(
      step["prepend_scheme"], flag_or(step["add_prefix_space"], true) ? "always" : "never");
  if (scheme != "always" && scheme != "first" && scheme != "never")
    refuse("prepend_scheme", scheme);
  return [mark = marks[0], always = scheme == "always", at_start = scheme == "first",
          splits = flag_or(step["split"], true)](const Char* first, const Char* last, Words& out) {
    const bool prepends = always || (at_start && first->origin.start == 0);
    if (prepends && first->code != ' ' && first->code != mark)
      out.chars.push_back({mark, first->origin});
    for (const Char* at = first; at != last; ++at) {
      const bool is_mark = at->code == ' ' || at->code == mark;
      if (is_mark && splits) out.end_word();
      out.chars.push_back({is_mark ? mark : at->code, at->origin});
    }
  };
}

// The length of an English contraction such as 's, or 0.
size_t contraction_length(const Char* first, const Char* last) {
  if (first->code != '\'') return 0;
  const char32_t second = last - first > 1 ? first[1].code : 0;
  const char32_t third = last - first > 2 ? first[2].code : 0;
  if (second == 's' || second == 't' || second == 'm' || second == 'd') return 2;
  const bool is_long =
      ((second == 'r' || second == 'v') && third == 'e') || (second == 'l' && third == 'l');
  return is_long ? 3 : 0;
}

// GPT-2's rule: a contraction; or a run of letters, of numbers or of other signs, with one space
// before it; or a run of spaces, which leaves its last to the word that follows.
const Char* gpt2_word_end(const Char* first, const Char* last) {
  if (const size_t length = contraction_length(first, last)) return first + length;
  const auto kind_of = [](const Char* at) {
    for (const Property kind : {Property::letter, Property::space, Property::number}) {
      if (has(at->code, kind)) return kind;
    }
    return Property::punctuation;
  };
  const Char* at = first->code == ' ' && last - first > 1 ? first + 1 : first;
  const Property kind = kind_of(at);
  while (at != last && kind_of(at) == kind) ++at;
  return kind == Property::space && at != last && at - first > 1 ? at - 1 : at;
}

// Bytes that print stand for themselves, and the others take the code points from 256 in turn.
char32_t code_for_byte(unsigned char byte) {
  if (byte <= ' ') return 256 + byte;
  if (byte >= 0x7F && byte <= 0xA0) return kByteLevelSpace + 1 + (byte - 0x7F);
  return byte == 0xAD ? 0x143 : byte;
}

PreTokenizer::Step byte_level(const Json& step) {
  return [prepends = flag_or(step["add_prefix_space"], true),
          splits = flag_or(step["use_regex"], true)](const Char* at, const Char* last, Words& out) {
    Chars spaced;
    if (prepends && at->code != ' ') {
      spaced.push_back({' ', at->origin});
      spaced.insert(spaced.end(), at, last);
      at = spaced.data();
      last = at + spaced.size();
    }
    for (std::string bytes; at != last; out.end_word()) {
      for (const Char* end = splits ? gpt2_word_end(at, last) : last; at != end; ++at) {
        bytes.clear();
        append_utf8(at->code, bytes);
        for (const char byte : bytes) out.chars.push_back({code_for_byte(byte), at->origin});
      }
    }
  };
}

PreTokenizer::Step dividing_step(const Json& step) {
  const std::string& type = step.at("type").string();
  if (type == "Metaspace") return metaspace(step);
  if (type == "ByteLevel") return byte_level(step);
  if (type == "WhitespaceSplit") return at_spaces([](char32_t, char32_t) { return false; });
  if (type == "Whitespace") {
    return at_spaces(
        [](char32_t a, char32_t b) { return has(a, Property::word) != has(b, Property::word); });
  }
  if (type != "BertPreTokenizer") refuse("pre-tokeniser", type);
  return at_spaces([](char32_t a, char32_t b) {
    return has(a, Property::punctuation) || has(b, Property::punctuation);
  });
}

}  // namespace

PreTokenizer::PreTokenizer(const Json& definition) {
  for (const Json* step : steps_of(definition, "pretokenizers"))
    steps_.push_back(dividing_step(*step));
}

Words PreTokenizer::operator()(Chars chars) const {
  const size_t length = chars.size();
  Words words{std::move(chars), {}};
  words.end_word();
  for (const Step& step : steps_) {
    Words divided;
    divided.chars.reserve(words.chars.size());
    size_t start = 0;
    for (const size_t end : words.ends) {
      step(words.chars.data() + start, words.chars.data() + end, divided);
      divided.end_word();
      start = end;
    }
    check_growth(length, divided.chars.size());
    words = std::move(divided);
  }
  return words;
}

}  // namespace ferry::text
