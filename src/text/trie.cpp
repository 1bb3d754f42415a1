#include "text/trie.h"

#include <algorithm>

#include "core/error.h"

namespace ferry::text {

Trie::Trie(Entries entries) {
  // Matching takes as many steps, at each character of a text, as the longest string has.
  constexpr size_t kLongest = 4096;
  std::stable_sort(entries.begin(), entries.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  // Each node stands for the entries that share its `depth` characters.
  struct Group {
    uint32_t first, last, depth;
  };
  std::vector<Group> groups{{0, 0, 0}, {0, static_cast<uint32_t>(entries.size()), 0}};
  nodes_.assign(2, {0, -1, 0});
  for (size_t node = 0; node < groups.size(); ++node) {
    auto [at, last, depth] = groups[node];
    if (depth > kLongest)
      fail(ErrorKind::format, {"A token is past the limit of ", kLongest, " characters."});
    nodes_[node].children = static_cast<Place>(nodes_.size());
    for (; at < last && entries[at].first.size() == depth; ++at)
      nodes_[node].id = entries[at].second;
    while (at < last) {
      const uint32_t first = at;
      const char32_t code = entries[first].first[depth];
      while (at < last && entries[at].first[depth] == code) ++at;
      groups.push_back({first, at, depth + 1});
      nodes_.push_back({code, -1, 0});
    }
  }
  nodes_.push_back({0, -1, static_cast<Place>(nodes_.size())});
  nodes_.shrink_to_fit();
}

Trie::Place Trie::next(Place from, char32_t code) const {
  const Node* last = nodes_.data() + nodes_[from + 1].children;
  const Node* found = std::partition_point(nodes_.data() + nodes_[from].children, last,
                                           [&](const Node& node) { return node.code < code; });
  return found != last && found->code == code ? static_cast<Place>(found - nodes_.data())
                                              : kNowhere;
}

Trie::Place Trie::next(Place from, std::u32string_view codes) const {
  for (const char32_t code : codes) from = next(from, code);
  return from;
}

}  // namespace ferry::text
