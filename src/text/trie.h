// Strings with ids, for finding those that a text starts with.
#pragma once

#include <utility>

#include "text/unicode.h"

namespace ferry::text {

class Trie {
 public:
  using Entries = std::vector<std::pair<std::u32string, int32_t>>;
  using Place = uint32_t;  // after some characters
  static constexpr Place kNowhere = 0;
  static constexpr Place kRoot = 1;

  // Of equal strings, the last counts.
  explicit Trie(Entries entries = {});

  Place next(Place from, char32_t code) const;
  Place next(Place from, std::u32string_view codes) const;

  // -1 if no string ends there.
  int32_t id_at(Place place) const { return nodes_[place].id; }
  int32_t id_of(std::u32string_view codes) const { return id_at(next(kRoot, codes)); }

  // Calls visit(id, end) for each string that goes on from `from` with the characters, shortest
  // first.
  template <class Visit>
  void each_match(Place from, const Char* first, const Char* last, Visit visit) const {
    while (first != last && (from = next(from, first->code)) != kNowhere) {
      ++first;
      if (id_at(from) >= 0) visit(id_at(from), first);
    }
  }

 private:
  struct Node {
    char32_t code;
    int32_t id;
    Place children;  // sorted by code. They end where those of the next node begin
  };

  std::vector<Node> nodes_;
};

}  // namespace ferry::text
