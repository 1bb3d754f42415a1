// Unigram: of all the ways to spell a word, takes the one whose tokens have the best total score.
#include <algorithm>

#include "text/definition.h"
#include "text/vocabulary.h"

namespace ferry::text {
namespace {

class Unigram final : public Vocabulary {
 public:
  explicit Unigram(const Json& definition) : Vocabulary(definition.at("vocab")) {
    for (const Json& entry : definition.at("vocab").items()) scores_.push_back(entry.at(1).real());
    if (definition["unk_id"].is_null()) refuse("model", "Unigram without an unk_id");
    unknown_ = checked_id(definition["unk_id"].integer());
    if (static_cast<size_t>(unknown_) >= scores_.size())
      fail(ErrorKind::format, {"Its unk_id is not in its vocabulary."});
    constexpr double kPenalty = 10;
    unknown_score_ = *std::min_element(scores_.begin(), scores_.end()) - kPenalty;
  }

  void spell(const Char* first, const Char* last, std::vector<Token>& out) const override {
    const std::vector<Path> best = best_paths(first, last);
    const size_t before = out.size();
    for (size_t end = last - first, start = 0; end > 0; end = start) {
      const int32_t id = best[end].id;
      start = best[end].start;
      // Neighbouring unknowns make one.
      while (id == unknown_ && start > 0 && best[start].id == unknown_) start = best[start].start;
      out.push_back(Token::of(id, first + start, first + end));
    }
    std::reverse(out.begin() + static_cast<ptrdiff_t>(before), out.end());
  }

 private:
  // The best spelling of a word's first characters, and its last token.
  struct Path {
    double score = 0;
    int32_t id = -1;
    uint32_t start = 0;
  };

  std::vector<Path> best_paths(const Char* first, const Char* last) const {
    std::vector<Path> best(last - first + 1);
    for (uint32_t start = 0; first + start != last; ++start) {
      const auto extend = [&](int32_t id, size_t end, double score) {
        const double total = score + best[start].score;
        if (best[end].id < 0 || total > best[end].score) best[end] = {total, id, start};
      };
      bool is_known = false;
      trie_.each_match(Trie::kRoot, first + start, last, [&](int32_t id, const Char* end) {
        extend(id, end - first, scores_[id]);
        is_known = is_known || end == first + start + 1;
      });
      if (!is_known) extend(unknown_, start + 1, unknown_score_);
    }
    return best;
  }

  std::vector<double> scores_;
  int32_t unknown_;
  double unknown_score_;
};

}  // namespace

std::unique_ptr<Vocabulary> read_unigram(const Json& definition) {
  return std::make_unique<Unigram>(definition);
}

}  // namespace ferry::text
