// The second stage of a tokeniser, which divides a text into words. No token spans two of them.
#pragma once

#include <functional>

#include "core/json.h"
#include "text/unicode.h"

namespace ferry::text {

// Words that lie end to end. None is empty.
struct Words {
  Chars chars;
  std::vector<size_t> ends;

  // Makes a word of the characters since the last, if there are any.
  void end_word() {
    if (chars.size() > (ends.empty() ? 0 : ends.back())) ends.push_back(chars.size());
  }
};

// How ByteLevel spells a space.
constexpr char32_t kByteLevelSpace = 0x120;

class PreTokenizer {
 public:
  // Adds to `out` the words that one word divides into.
  using Step = std::function<void(const Char* first, const Char* last, Words& out)>;

  explicit PreTokenizer(const Json& definition);

  Words operator()(Chars chars) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace ferry::text
