// WordPiece: takes the longest token that fits, again and again. A word that cannot be spelt so is
// unknown as a whole.
#include "text/definition.h"
#include "text/vocabulary.h"

namespace ferry::text {
namespace {

class WordPiece final : public Vocabulary {
 public:
  explicit WordPiece(const Json& definition)
      : Vocabulary(definition.at("vocab")),
        unknown_(needed_id(definition.at("unk_token").string())),
        longest_word_(definition["max_input_chars_per_word"].integer_or(100)),
        after_prefix_(trie_.next(
            Trie::kRoot, codes_of(string_or(definition["continuing_subword_prefix"], "##")))) {}

  void spell(const Char* first, const Char* last, std::vector<Token>& out) const override {
    const size_t before = out.size();
    if (last - first <= longest_word_ && spell_known(first, last, out)) return;
    out.resize(before);
    out.push_back(Token::of(unknown_, first, last));
  }

 private:
  bool spell_known(const Char* at, const Char* last, std::vector<Token>& out) const {
    for (Trie::Place from = Trie::kRoot; at != last; from = after_prefix_) {
      int32_t longest = -1;
      const Char* end = at;
      trie_.each_match(from, at, last, [&](int32_t id, const Char* match_end) {
        longest = id;
        end = match_end;
      });
      if (longest < 0) return false;
      out.push_back(Token::of(longest, at, end));
      at = end;
    }
    return true;
  }

  int32_t unknown_;
  int64_t longest_word_;
  Trie::Place after_prefix_;  // where tokens that continue a word begin
};

}  // namespace

std::unique_ptr<Vocabulary> read_wordpiece(const Json& definition) {
  return std::make_unique<WordPiece>(definition);
}

}  // namespace ferry::text
