// Changing a text's case, and dividing it into tokens, as a node's attributes say.
#pragma once

#include <set>

#include "core/graph.h"
#include "text/regex.h"

namespace ferry::ops::strings {

// StringNormalizer. Each character changes to one other, as in ONNX Runtime.
class Normalizing : public Digest {
 public:
  static Normalizing read(const Node& node);

  bool has_stop_words() const { return !stop_words_.empty(); }
  bool drops(std::string_view text) const;
  std::string changed(std::string_view text) const { return in_case(text, change_); }

 private:
  using Change = char32_t (*)(char32_t);
  std::string in_case(std::string_view text, Change change) const;

  Change change_ = nullptr;
  Change comparing_ = nullptr;
  bool is_ascii_ = false;  // whether its locale knows no other letters
  std::set<std::string> stop_words_;
};

// com.microsoft.Tokenizer.
struct Tokenizing : Digest {
  static Tokenizing read(const Node& node);

  std::vector<text::Regex> patterns;  // none to take each character
  bool are_separators = false;
  bool has_marks = false;
  int64_t least_characters = 1;
  std::string padding;
};

using Tokens = std::vector<std::string_view>;

// For one thread.
class TokenFinder {
 public:
  explicit TokenFinder(const Tokenizing& settings);

  // They lie in the text, and have no marks.
  Tokens tokens_of(std::string_view text);

  // Gives lists of tokens their marks, and pads them to one length.
  void align(std::vector<Tokens>& lists) const;

 private:
  bool is_long_enough(std::string_view token) const;
  void divide(text::Matcher& matcher, std::string_view text, Tokens& tokens) const;

  const Tokenizing& settings_;
  std::vector<text::Matcher> matchers_;
};

}  // namespace ferry::ops::strings
