// The last stage of a tokeniser, which sets a text, or a pair of them, among special tokens.
#pragma once

#include "text/vocabulary.h"

namespace ferry::text {

// What the model gets for one example. The vectors are equally long.
struct Encoding {
  std::vector<int32_t> ids;
  std::vector<uint8_t> types;
  std::vector<uint8_t> sources;  // 1 or 2 for a token of that text, and 0 for a special one
  std::vector<Span> origins;
  bool is_truncated = false;
};

class PostProcessor {
 public:
  explicit PostProcessor(const Json& definition);

  // How many special tokens it adds to that many texts: one or two.
  size_t specials_for(size_t texts) const { return templates_[texts - 1].size() - texts; }

  Encoding operator()(const std::vector<std::vector<Token>>& texts) const;

 private:
  struct Slot {
    uint8_t source;  // as in an Encoding
    int32_t id;      // of a special token
    uint8_t type;
  };

  void add(const Json& step);
  static std::vector<Slot> read_template(const Json& items, const Json& specials, size_t texts);
  Span trimmed(const Token& token, bool is_first) const;

  std::vector<Slot> templates_[2] = {{{1, 0, 0}}, {{1, 0, 0}, {2, 0, 1}}};
  bool trims_ = false;  // spaces off the tokens' origins
  bool has_prefix_space_ = false;
};

}  // namespace ferry::text
