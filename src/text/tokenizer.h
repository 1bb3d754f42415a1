// From text to token ids, as Hugging Face's tokenizers library does it.
#pragma once

#include <map>

#include "text/added_tokens.h"
#include "text/post_processor.h"
#include "text/pre_tokenizer.h"

namespace ferry::text {

struct Truncation {
  int64_t max_length;      // with the special tokens
  bool keeps_end = false;  // and drops a long text's start
};

// Any number of threads may use one at once.
class Tokenizer {
 public:
  // Takes a tokenizer.json, and ignores its truncation and padding. A part that ferry lacks gives
  // an unsupported error that names it.
  explicit Tokenizer(const Json& definition);

  // For one text or a pair, in UTF-8. Of a pair, the longer is cut first.
  Encoding encode(const std::vector<std::string_view>& texts, Truncation truncation) const;

  int32_t id_of(std::string_view token) const;  // -1 if it has no such token
  std::string name_of(int32_t id) const;

 private:
  // It may stop once it has more than `enough`.
  std::vector<Token> tokens_of(std::string_view text, size_t enough) const;

  std::unique_ptr<Vocabulary> vocabulary_;
  Normalizer normalizer_;
  AddedTokens raw_tokens_;
  AddedTokens normalized_tokens_;
  PreTokenizer pre_tokenizer_;
  PostProcessor post_processor_;
  std::map<int32_t, std::string> added_names_;
};

}  // namespace ferry::text
