// The third stage of a tokeniser, which spells each word in tokens. tokenizer.json calls it the
// model.
#pragma once

#include <memory>

#include "core/json.h"
#include "text/trie.h"

namespace ferry::text {

struct Token {
  int32_t id;
  Span origin;
  // The spaces at each end of its spelling, which some post-processors take off its origin.
  uint32_t leading_spaces = 0;
  uint32_t trailing_spaces = 0;

  // For the characters that it stands for, of which there is at least one.
  static Token of(int32_t id, const Char* first, const Char* last);
};

class Vocabulary {
 public:
  // `entries` has each token's id, or is a list of tokens with their scores.
  explicit Vocabulary(const Json& entries);
  virtual ~Vocabulary() = default;

  // Adds the tokens of a word, which is not empty.
  virtual void spell(const Char* first, const Char* last, std::vector<Token>& out) const = 0;

  // -1 if it has no such token.
  int32_t id_of(std::string_view token) const { return trie_.id_of(codes_of(token)); }

  // Empty if it has no such id.
  std::string name_of(int32_t id) const;

 protected:
  // Gives a format error if it has no such token.
  int32_t needed_id(std::string_view token) const;

  Trie trie_;

 private:
  std::vector<std::pair<int32_t, std::string>> names_;  // sorted
};

std::unique_ptr<Vocabulary> read_vocabulary(const Json& definition);

std::unique_ptr<Vocabulary> read_wordpiece(const Json& definition);
std::unique_ptr<Vocabulary> read_bpe(const Json& definition);
std::unique_ptr<Vocabulary> read_unigram(const Json& definition);

}  // namespace ferry::text
