// Byte-pair encoding: starts from single characters, and joins neighbours by a ranked list of
// merges.
#include <queue>
#include <unordered_map>

#include "text/definition.h"
#include "text/vocabulary.h"

namespace ferry::text {
namespace {

class Bpe final : public Vocabulary {
 public:
  explicit Bpe(const Json& definition);

  void spell(const Char* first, const Char* last, std::vector<Token>& out) const override;

 private:
  struct Merge {
    uint32_t rank;
    int32_t id;
  };

  // A link in a word's list of tokens. One that was merged away has the id -1.
  struct Symbol {
    int32_t id;
    const Char* first;
    const Char* last;
    size_t previous;
    size_t next;
  };

  static uint64_t key_of(int32_t left, int32_t right) {
    return static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right);
  }

  std::vector<Symbol> symbols_of(const Char* first, const Char* last) const;
  const Merge* merge_at(const std::vector<Symbol>& symbols, size_t left) const;
  void merge_all(std::vector<Symbol>& symbols) const;

  std::unordered_map<uint64_t, Merge> merges_;
  Trie::Place after_prefix_;
  std::u32string suffix_;  // of a word's last token
  int32_t unknown_;        // without one, unknown characters are dropped
  bool fuses_unknowns_;
  bool prefers_whole_words_;
};

Bpe::Bpe(const Json& definition)
    : Vocabulary(definition.at("vocab")),
      suffix_(codes_of(string_or(definition["end_of_word_suffix"], ""))),
      unknown_(definition["unk_token"].is_null() ? -1 : id_of(definition["unk_token"].string())),
      fuses_unknowns_(definition["fuse_unk"].is_true()),
      prefers_whole_words_(definition["ignore_merges"].is_true()) {
  if (!definition["dropout"].is_null() && definition["dropout"].real() != 0)
    refuse("setting", "dropout");
  const std::string prefix = string_or(definition["continuing_subword_prefix"], "");
  after_prefix_ = trie_.next(Trie::kRoot, codes_of(prefix));
  uint32_t rank = 0;
  for (const Json& merge : definition.at("merges").items()) {
    // Old files have each pair as one string.
    const std::vector<std::string_view> pair =
        merge.type() == Json::Type::string
            ? split(merge.string(), ' ')
            : std::vector<std::string_view>{merge.at(0).string(), merge.at(1).string()};
    if (pair.size() != 2 || pair[1].size() < prefix.size())
      fail(ErrorKind::format, {"Merge ", rank + 1, " is not a pair of tokens."});
    const int32_t joined = needed_id(cat({pair[0], pair[1].substr(prefix.size())}));
    merges_[key_of(needed_id(pair[0]), needed_id(pair[1]))] = {rank++, joined};
  }
}

std::vector<Bpe::Symbol> Bpe::symbols_of(const Char* first, const Char* last) const {
  std::vector<Symbol> symbols;
  symbols.reserve(last - first);
  bool follows_unknown = false;
  for (const Char* at = first; at != last; ++at) {
    const Trie::Place place = trie_.next(at == first ? Trie::kRoot : after_prefix_, at->code);
    const int32_t id = trie_.id_at(at + 1 == last ? trie_.next(place, suffix_) : place);
    if (id < 0 && unknown_ < 0) continue;
    if (id < 0 && follows_unknown && fuses_unknowns_) {
      symbols.back().last = at + 1;
    } else {
      symbols.push_back(
          {id < 0 ? unknown_ : id, at, at + 1, symbols.size() - 1, symbols.size() + 1});
    }
    follows_unknown = id < 0;
  }
  return symbols;
}

// Null unless the symbol exists, and can be joined to the next.
const Bpe::Merge* Bpe::merge_at(const std::vector<Symbol>& symbols, size_t left) const {
  if (left >= symbols.size() || symbols[left].id < 0 || symbols[left].next >= symbols.size())
    return nullptr;
  const auto found = merges_.find(key_of(symbols[left].id, symbols[symbols[left].next].id));
  return found == merges_.end() ? nullptr : &found->second;
}

// A heap gives the best merge, and the leftmost among equals, so that a long word is not searched
// again after each.
void Bpe::merge_all(std::vector<Symbol>& symbols) const {
  using Offer = std::pair<uint32_t, size_t>;  // a rank, and the left symbol
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  const auto offer = [&](size_t left) {
    if (const Merge* merge = merge_at(symbols, left)) offers.emplace(merge->rank, left);
  };
  for (size_t i = 0; i < symbols.size(); ++i) offer(i);
  while (!offers.empty()) {
    const auto [rank, at] = offers.top();
    offers.pop();
    const Merge* merge = merge_at(symbols, at);
    if (merge == nullptr || merge->rank != rank) continue;
    Symbol& left = symbols[at];
    Symbol& right = symbols[left.next];
    left = {merge->id, left.first, right.last, left.previous, right.next};
    right.id = -1;
    if (left.next < symbols.size()) symbols[left.next].previous = at;
    offer(left.previous);
    offer(at);
  }
}

void Bpe::spell(const Char* first, const Char* last, std::vector<Token>& out) const {
  if (prefers_whole_words_) {
    const size_t before = out.size();
    trie_.each_match(Trie::kRoot, first, last, [&](int32_t id, const Char* end) {
      if (end == last) out.push_back(Token::of(id, first, last));
    });
    if (out.size() > before) return;
  }
  std::vector<Symbol> symbols = symbols_of(first, last);
  merge_all(symbols);
  for (const Symbol& symbol : symbols) {
    if (symbol.id >= 0) out.push_back(Token::of(symbol.id, symbol.first, symbol.last));
  }
}

}  // namespace

std::unique_ptr<Vocabulary> read_bpe(const Json& definition) {
  return std::make_unique<Bpe>(definition);
}

}  // namespace ferry::text
