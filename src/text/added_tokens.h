// Tokens such as [MASK], which are picked out of a text before it is divided into words.
#pragma once

#include "text/normalizer.h"
#include "text/vocabulary.h"

namespace ferry::text {

class AddedTokens {
 public:
  // Takes those of the `list` that are sought after the `normalizer`, or with null, those that are
  // sought before it.
  AddedTokens(const Json& list, const Vocabulary& vocabulary, const Normalizer* normalizer);

  // Adds the tokens that it finds to `out`, and calls `between` for the runs of text around them,
  // all in order.
  void divide(Chars chars, std::vector<Token>& out,
              const std::function<void(Chars)>& between) const;

 private:
  struct Entry {
    int32_t id;
    bool is_whole_word;
    bool takes_spaces_before;
    bool takes_spaces_after;
  };

  std::vector<Entry> entries_;
  Trie trie_;  // of places in `entries_`
};

}  // namespace ferry::text
