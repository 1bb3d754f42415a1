#include "text/unicode.h"

#include <algorithm>
#include <iterator>

#include "core/error.h"

namespace ferry::text {
namespace {

#include "text/unicode_tables.inc"

constexpr char32_t kCodePoints = 0x110000;

using Rows = std::vector<std::u32string>;

// A table is rows of numbers. Each row gives its length, and then each number as the step from
// the last one in its column. Signs are folded into the lowest bit. A digit holds five bits, lowest
// first, and a sixth that says whether more follow.
Rows rows_of(std::string_view table) {
  constexpr std::string_view kDigits =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz+-";
  size_t at = 0;
  const auto next = [&] {
    uint32_t folded = 0;
    for (uint32_t shift = 0, digit = 32; digit >= 32; shift += 5) {
      digit = static_cast<uint32_t>(kDigits.find(table[at++]));
      folded |= (digit & 31) << shift;
    }
    return (folded & 1) != 0 ? ~(folded >> 1) : folded >> 1;
  };
  Rows rows;
  std::u32string above;
  while (at < table.size()) {
    const size_t length = next();
    above.resize(std::max(above.size(), length));
    for (size_t i = 0; i < length; ++i) above[i] += next();
    rows.push_back(above.substr(0, length));
  }
  return rows;
}

// The rest of the row that starts with `key`, or nothing. The rows are sorted.
std::u32string_view look_up(const Rows& rows, std::u32string_view key) {
  const auto found = std::lower_bound(rows.begin(), rows.end(), key);
  if (found == rows.end() || found->compare(0, key.size(), key) != 0) return {};
  return std::u32string_view(*found).substr(key.size());
}

std::u32string_view look_up(const Rows& rows, char32_t code) { return look_up(rows, {&code, 1}); }

// A bit for each property. A property's table has the code points at which it starts and stops.
std::vector<uint16_t> read_properties() {
  std::vector<uint16_t> bits(kCodePoints);
  uint16_t bit = 1;
  for (const char* table : {kSpaceTable, kInvisibleTable, kPunctuationTable, kLetterTable,
                            kNumberTable, kWordTable, kMarkTable, kAccentTable, kExtendsTable,
                            kPrependsTable, kStandsAloneTable, kPictureTable}) {
    const Rows edges = rows_of(table);
    for (size_t i = 0; i < edges.size(); i += 2) {
      const char32_t end = i + 1 < edges.size() ? edges[i + 1][0] : kCodePoints;
      for (char32_t code = edges[i][0]; code < end; ++code) bits[code] |= bit;
    }
    bit <<= 1;
  }
  return bits;
}

char32_t combining_class(char32_t code) {
  static const Rows classes = rows_of(kCombiningTable);
  const std::u32string_view found = code < classes[0][0] ? U"" : look_up(classes, code);
  return found.empty() ? 0 : found[0];
}

std::u32string_view lowercase_parts(char32_t code) {
  static const Rows lower = rows_of(kLowercaseTable);
  return look_up(lower, code);
}

// Hangul syllables are made by rule, from a lead, a vowel and perhaps a tail.
constexpr char32_t kFirstSyllable = 0xAC00, kFirstLead = 0x1100, kFirstVowel = 0x1161;
constexpr char32_t kNoTail = 0x11A7, kLeads = 19, kVowels = 21, kTails = 28;

bool is_syllable(char32_t code) { return code - kFirstSyllable < kLeads * kVowels * kTails; }

std::u32string parts_of(char32_t code, bool is_compatible) {
  static const Rows canonical = rows_of(kCanonicalTable);
  static const Rows compatible = rows_of(kCompatibleTable);
  if (is_syllable(code)) {
    const char32_t number = code - kFirstSyllable;
    std::u32string parts{kFirstLead + number / kTails / kVowels,
                         kFirstVowel + number / kTails % kVowels};
    if (number % kTails != 0) parts += kNoTail + number % kTails;
    return parts;
  }
  std::u32string_view parts = is_compatible ? look_up(compatible, code) : U"";
  if (parts.empty()) parts = look_up(canonical, code);
  return parts.empty() ? std::u32string{code} : std::u32string(parts);
}

// 0 if the two make no one character.
char32_t composite_of(char32_t first, char32_t second) {
  static const Rows pairs = [] {
    Rows rows = rows_of(kCompositionTable);
    for (std::u32string& row : rows) row = row.substr(1) + row[0];
    std::sort(rows.begin(), rows.end());
    return rows;
  }();
  if (second < 0x300) return 0;
  if (first - kFirstLead < kLeads && second - kFirstVowel < kVowels)
    return kFirstSyllable + ((first - kFirstLead) * kVowels + second - kFirstVowel) * kTails;
  if (is_syllable(first) && (first - kFirstSyllable) % kTails == 0 &&
      second - kNoTail - 1 < kTails - 1)
    return first + second - kNoTail;
  const std::u32string_view found = look_up(pairs, std::u32string{first, second});
  return found.empty() ? 0 : found[0];
}

// Takes one character from the front.
char32_t take_code(std::string_view& utf8, ErrorKind blame) {
  const size_t length = character_length(utf8);
  if (length == 0) fail(blame, {"Some text is not valid UTF-8: ", quote(utf8.substr(0, 20)), "."});
  char32_t code = static_cast<unsigned char>(utf8[0]) & (length == 1 ? 0x7FU : 0x7FU >> length);
  for (size_t i = 1; i < length; ++i) code = code << 6 | (utf8[i] & 0x3F);
  utf8.remove_prefix(length);
  return code;
}

}  // namespace

std::u32string codes_of(std::string_view utf8) {
  std::u32string codes;
  while (!utf8.empty()) codes += take_code(utf8, ErrorKind::format);
  return codes;
}

Chars chars_of(std::string_view utf8) {
  Chars chars;
  chars.reserve(utf8.size());
  for (uint32_t at = 0; !utf8.empty(); ++at)
    chars.push_back({take_code(utf8, ErrorKind::input), {at, at + 1}});
  return chars;
}

char32_t next_code(std::string_view utf8, size_t& at) {
  if (static_cast<uint8_t>(utf8[at]) < 0x80) return utf8[at++];
  std::string_view rest = utf8.substr(at);
  const char32_t code = take_code(rest, ErrorKind::input);
  at = utf8.size() - rest.size();
  return code;
}

void append_utf8(char32_t code, std::string& out) {
  const int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr char32_t kLeadBits[] = {0, 0xC0, 0xE0, 0xF0};
  out += static_cast<char>(kLeadBits[following] | code >> 6 * following);
  for (int i = following - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

bool has(char32_t code, Property property) {
  static const std::vector<uint16_t> bits = read_properties();
  return (bits[code] >> static_cast<int>(property) & 1) != 0;
}

// A row has the first code point of a run, and then the letters of its category.
std::string category_of(char32_t code) {
  static const Rows runs = rows_of(kCategoryTable);
  const auto after = std::partition_point(
      runs.begin(), runs.end(), [&](const std::u32string& run) { return run[0] <= code; });
  return {after[-1].begin() + 1, after[-1].end()};
}

char32_t lower_of(char32_t code) {
  if (code < 0x80) return code >= 'A' && code <= 'Z' ? code + 32 : code;
  const std::u32string_view found = lowercase_parts(code);
  return found.empty() ? code : found[0];
}

char32_t upper_of(char32_t code) {
  if (code < 0x80) return code >= 'a' && code <= 'z' ? code - 32 : code;
  static const Rows upper = rows_of(kUppercaseTable);
  const std::u32string_view found = look_up(upper, code);
  return found.empty() ? code : found[0];
}

Chars lowercased(const Chars& chars) {
  Chars out;
  out.reserve(chars.size());
  for (const auto& [code, origin] : chars) {
    const std::u32string_view found = code < 0x80 ? U"" : lowercase_parts(code);
    if (found.empty()) out.push_back({lower_of(code), origin});
    for (const char32_t part : found) out.push_back({part, origin});
  }
  return out;
}

Chars decomposed(const Chars& chars, bool is_compatible) {
  Chars out;
  out.reserve(chars.size());
  for (const Char& one : chars) {
    if (one.code < 0x80) {
      out.push_back(one);
      continue;
    }
    for (const char32_t part : parts_of(one.code, is_compatible)) out.push_back({part, one.origin});
  }
  // Each run of marks is sorted by class. The origins stay in order.
  std::u32string marks;
  for (size_t at = 0; at <= out.size(); ++at) {
    if (at < out.size() && combining_class(out[at].code) != 0) {
      marks += out[at].code;
      continue;
    }
    if (marks.size() > 1) {
      std::stable_sort(marks.begin(), marks.end(), [](char32_t a, char32_t b) {
        return combining_class(a) < combining_class(b);
      });
      for (size_t i = 0; i < marks.size(); ++i) out[at - marks.size() + i].code = marks[i];
    }
    marks.clear();
  }
  return out;
}

Chars composed(const Chars& decomposed_chars) {
  Chars out;
  out.reserve(decomposed_chars.size());
  size_t base = SIZE_MAX;  // the latest character that is no mark
  for (const Char& one : decomposed_chars) {
    const char32_t own_class = combining_class(one.code);
    const bool reaches_base = base != SIZE_MAX && (base + 1 == out.size() ||
                                                   combining_class(out.back().code) < own_class);
    if (const char32_t whole = reaches_base ? composite_of(out[base].code, one.code) : 0) {
      out[base].code = whole;
      continue;
    }
    if (own_class == 0) base = out.size();
    out.push_back(one);
  }
  return out;
}

size_t grapheme_end(const Chars& chars, size_t first) {
  constexpr char32_t kJoiner = 0x200D;
  bool has_picture = false;
  for (size_t at = first + 1; at < chars.size(); ++at) {
    const char32_t before = chars[at - 1].code;
    const char32_t next = chars[at].code;
    if (before == '\r' && next == '\n') continue;
    if (has(before, Property::stands_alone) || has(next, Property::stands_alone)) return at;
    has_picture = has_picture || has(before, Property::picture);
    const bool joins = has(next, Property::extends) || has(before, Property::prepends) ||
                       (has_picture && before == kJoiner && has(next, Property::picture));
    if (!joins) return at;
  }
  return chars.size();
}

}  // namespace ferry::text
