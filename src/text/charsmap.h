// SentencePiece's `Precompiled` normaliser: a table of replacements, in a double-array trie.
#pragma once

#include <optional>

#include "text/unicode.h"

namespace ferry::text {

class Charsmap {
 public:
  explicit Charsmap(std::string_view base64);

  Chars operator()(const Chars& chars) const;

 private:
  // For the shortest entry that the bytes start with.
  std::optional<std::string_view> replacement_for(std::string_view bytes) const;

  // False, with nothing added, if the table has no entry for them.
  bool replace(const Char* first, size_t count, Chars& out) const;

  std::vector<uint32_t> units_;
  std::string replacements_;  // each ends with a zero
};

}  // namespace ferry::text
