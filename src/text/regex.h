// Regular expressions with RE2's syntax and meaning, over UTF-8. All ways of matching advance
// together, so a search takes time in proportion to the text. There are no captures.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ferry::text {

constexpr size_t kMostRegexSteps = 100'000;  // once repeats are written out; also a pattern's bytes
constexpr int kRegexNesting = 100;

class CharacterSet {
 public:
  // Some ranges, or the general categories that start with some letters.
  struct Part {
    std::u32string edges;  // the first and last of each range
    std::string category = {};
    bool is_negated = false;
  };

  CharacterSet(std::vector<Part> parts, bool is_negated, bool ignores_case);

  bool has(char32_t code) const { return code < ascii_.size() ? ascii_[code] : look_for(code); }

 private:
  bool look_for(char32_t code) const;

  std::vector<Part> parts_;
  bool is_negated_;
  bool ignores_case_;
  std::bitset<128> ascii_;
};

struct Regex {
  // Gives a format error for a pattern that RE2 refuses, and an unsupported error for a script's
  // class, such as \p{Greek}, and for \C.
  static Regex parse(std::string_view pattern);

  struct Step {
    enum class Kind {
      take,  // a character of set number `operand`
      fork,  // go on both to the next step, and `operand` steps away
      jump,
      // These test the place between two characters.
      text_start,
      text_end,
      line_start,
      line_end,
      word_edge,
      no_word_edge,
    };
    Kind kind;
    int operand = 0;
  };

  std::vector<Step> steps;  // to go past the last is to match
  std::vector<CharacterSet> sets;
};

// One thread's working memory for a regular expression.
class Matcher {
 public:
  explicit Matcher(const Regex& regex) : regex_(regex), visits_(regex.steps.size() + 1) {}

  // The longest of the matches that start first, from byte `from` on.
  std::optional<std::string_view> find(std::string_view text, size_t from);

  bool matches_all(std::string_view text);

 private:
  struct Way {
    int step;
    size_t start;
  };

  std::optional<std::string_view> search(std::string_view text, size_t from, bool is_anchored);

  // Adds the ways that lead from this one to a character, or to the end, at byte `at`.
  void spread(Way way, std::string_view text, size_t at);

  const Regex& regex_;
  std::vector<Way> ways_;  // by their starts
  std::vector<Way> older_ways_;
  std::vector<int> forks_;
  std::vector<uint64_t> visits_;  // the last round in which each step was reached
  uint64_t round_ = 0;
};

}  // namespace ferry::text
