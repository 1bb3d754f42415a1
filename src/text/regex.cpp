#include "text/regex.h"

#include <algorithm>

#include "core/progress.h"
#include "core/text.h"
#include "text/unicode.h"

namespace ferry::text {
namespace {

using StepKind = Regex::Step::Kind;

bool part_has(const CharacterSet::Part& part, char32_t code) {
  if (!part.category.empty()) return starts_with(category_of(code), part.category);
  for (size_t i = 0; i < part.edges.size(); i += 2) {
    if (code >= part.edges[i] && code <= part.edges[i + 1]) return true;
  }
  return false;
}

// RE2's words are ASCII.
bool is_word_byte(std::string_view text, size_t at) {
  const char byte = at < text.size() ? text[at] : ' ';
  return byte == '_' || (byte >= '0' && byte <= '9') || ((byte | 32) >= 'a' && (byte | 32) <= 'z');
}

bool holds_at(StepKind test, std::string_view text, size_t at) {
  switch (test) {
    case StepKind::text_start: return at == 0;
    case StepKind::text_end: return at == text.size();
    case StepKind::line_start: return at == 0 || text[at - 1] == '\n';
    case StepKind::line_end: return at == text.size() || text[at] == '\n';
    default:
      return (is_word_byte(text, at - 1) != is_word_byte(text, at)) ==
             (test == StepKind::word_edge);
  }
}

}  // namespace

CharacterSet::CharacterSet(std::vector<Part> parts, bool is_negated, bool ignores_case)
    : parts_(std::move(parts)), is_negated_(is_negated), ignores_case_(ignores_case) {
  for (char32_t code = 0; code < ascii_.size(); ++code) ascii_[code] = look_for(code);
}

bool CharacterSet::look_for(char32_t code) const {
  // Turkish's dotted and dotless i fold to no other letter.
  const bool folds = ignores_case_ && code != 0x130 && code != 0x131;
  const char32_t lower = folds ? lower_of(upper_of(code)) : code;
  // The sharp s has a capital that is not its upper case.
  const char32_t upper = !folds ? code : lower == 0xDF ? 0x1E9E : upper_of(lower);
  return is_negated_ != std::any_of(parts_.begin(), parts_.end(), [&](const Part& part) {
           return part.is_negated != (part_has(part, code) ||
                                      (folds && (part_has(part, lower) || part_has(part, upper))));
         });
}

void Matcher::spread(Way way, std::string_view text, size_t at) {
  for (int index = way.step;;) {
    const bool is_new = visits_[index] != round_;
    visits_[index] = round_;
    const bool is_end = static_cast<size_t>(index) == regex_.steps.size();
    if (is_new && (is_end || regex_.steps[index].kind == StepKind::take)) {
      ways_.push_back({index, way.start});
    } else if (is_new) {
      const auto [kind, operand] = regex_.steps[index];
      if (kind == StepKind::fork) forks_.push_back(index + operand);
      if (kind == StepKind::fork || kind == StepKind::jump || holds_at(kind, text, at)) {
        index += kind == StepKind::jump ? operand : 1;
        continue;
      }
    }
    if (forks_.empty()) return;
    index = forks_.back();
    forks_.pop_back();
  }
}

// Where two ways reach one step, the one that started first is kept.
std::optional<std::string_view> Matcher::search(std::string_view text, size_t from,
                                                bool is_anchored) {
  std::optional<std::string_view> best;
  size_t best_start = SIZE_MAX;
  ways_.clear();
  ++round_;
  for (size_t at = from;;) {
    if (!best && (!is_anchored || at == from)) spread({0, at}, text, at);
    if (ways_.empty() && (best || is_anchored)) return best;
    const size_t before = at;
    const char32_t code = at < text.size() ? next_code(text, at) : 0;
    std::swap(ways_, older_ways_);
    ways_.clear();
    if (++round_ % 1024 == 0) progress::beat();
    for (const Way& way : older_ways_) {
      if (way.start > best_start) break;
      if (static_cast<size_t>(way.step) == regex_.steps.size()) {
        best = text.substr(way.start, before - way.start);
        best_start = way.start;
      } else if (at > before && regex_.sets[regex_.steps[way.step].operand].has(code)) {
        spread({way.step + 1, way.start}, text, at);
      }
    }
    if (at == before) return best;
  }
}

std::optional<std::string_view> Matcher::find(std::string_view text, size_t from) {
  return from > text.size() ? std::nullopt : search(text, from, false);
}

bool Matcher::matches_all(std::string_view text) {
  const std::optional<std::string_view> longest = search(text, 0, true);
  return longest && longest->size() == text.size();
}

}  // namespace ferry::text
