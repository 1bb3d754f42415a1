#include "text/added_tokens.h"

#include <algorithm>

#include "text/definition.h"

namespace ferry::text {

AddedTokens::AddedTokens(const Json& list, const Vocabulary& vocabulary,
                         const Normalizer* normalizer) {
  if (list.is_null()) return;
  Trie::Entries spelt;
  for (const Json& token : list.items()) {
    if (token["normalized"].is_true() != (normalizer != nullptr)) continue;
    const std::string& content = token.at("content").string();
    const int32_t known = vocabulary.id_of(content);
    Chars chars = chars_of(content);
    if (normalizer != nullptr) chars = (*normalizer)(std::move(chars));
    std::u32string codes;
    for (const Char& one : chars) codes += one.code;
    spelt.emplace_back(std::move(codes), static_cast<int32_t>(entries_.size()));
    entries_.push_back({known >= 0 ? known : checked_id(token.at("id").integer()),
                        token["single_word"].is_true(), token["lstrip"].is_true(),
                        token["rstrip"].is_true()});
  }
  trie_ = Trie(std::move(spelt));
}

void AddedTokens::divide(Chars chars, std::vector<Token>& out,
                         const std::function<void(Chars)>& between) const {
  const Char* first = chars.data();
  const Char* last = first + chars.size();
  const Char* done = first;
  for (const Char *at = first, *end = first; at != last && !entries_.empty(); at = end) {
    const Entry* longest = nullptr;
    end = at + 1;
    trie_.each_match(Trie::kRoot, at, last, [&](int32_t place, const Char* match_end) {
      longest = &entries_[place];
      end = match_end;
    });
    if (longest == nullptr) continue;
    const bool is_within_word = (at != first && has(at[-1].code, Property::word)) ||
                                (end != last && has(end->code, Property::word));
    if (longest->is_whole_word && is_within_word) continue;
    while (longest->takes_spaces_before && at > done && has(at[-1].code, Property::space)) --at;
    while (longest->takes_spaces_after && end != last && has(end->code, Property::space)) ++end;
    if (at > done) between({done, at});
    out.push_back(Token::of(longest->id, at, end));
    done = end;
  }
  if (done != last) between(done == first ? std::move(chars) : Chars(done, last));
}

}  // namespace ferry::text
