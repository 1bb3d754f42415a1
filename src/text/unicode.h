// Characters, and what the tokenizers library and regular expressions know of them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ferry::text {

// Some characters of the user's text, counted from 0. `end` is past the last.
struct Span {
  uint32_t start = 0;
  uint32_t end = 0;
};

// A character, and where it came from.
struct Char {
  char32_t code;
  Span origin;
};

using Chars = std::vector<Char>;

// Each gives an error for bytes that are not UTF-8: a format error for a file's, and an input
// error for the user's.
std::u32string codes_of(std::string_view utf8);
Chars chars_of(std::string_view utf8);

// The character at byte `at`, which it moves past. Gives an input error if that is not UTF-8.
char32_t next_code(std::string_view utf8, size_t& at);

void append_utf8(char32_t code, std::string& out);

enum class Property : uint8_t {
  space,
  invisible,    // BERT removes it
  punctuation,  // BERT splits at it
  letter,
  number,
  word,    // a regular expression's \w
  mark,    // combining
  accent,  // a mark that takes no space
  // Of graphemes:
  extends,
  prepends,
  stands_alone,
  picture,
};

bool has(char32_t code, Property property);

// Its general category, such as "Lu". Empty if it is unassigned.
std::string category_of(char32_t code);

// The simple mappings, which give one character for one.
char32_t lower_of(char32_t code);
char32_t upper_of(char32_t code);

Chars lowercased(const Chars& chars);

// NFD, or NFKD if `is_compatible`. Composing either gives NFC or NFKC.
Chars decomposed(const Chars& chars, bool is_compatible);
Chars composed(const Chars& decomposed_chars);

// Where the grapheme that starts at `first` ends. Hangul syllables, flags and Indic conjuncts are
// not joined up, since no caller treats such long graphemes as a whole.
size_t grapheme_end(const Chars& chars, size_t first);

}  // namespace ferry::text
