// From a pattern to its steps. Jumps are relative, so a repeat is written out by copying.
#include <algorithm>

#include "core/error.h"
#include "core/progress.h"
#include "text/regex.h"
#include "text/unicode.h"

namespace ferry::text {
namespace regex {
namespace {

using Kind = Regex::Step::Kind;
using Steps = std::vector<Regex::Step>;
using Part = CharacterSet::Part;

constexpr int kMostRepeats = 1000;
constexpr int kEndless = -1;
constexpr char32_t kLastCode = 0x10FFFF;

using namespace std::string_view_literals;

constexpr std::pair<std::u32string_view, std::u32string_view> kNamedSets[] = {
    {U"d", U"09"},           {U"s", U"\t\n\f\r  "},
    {U"w", U"09AZ__az"},     {U"alnum", U"09AZaz"},
    {U"alpha", U"AZaz"},     {U"ascii", U"\0\x7f"sv},
    {U"blank", U"\t\t  "},   {U"cntrl", U"\0\x1f\x7f\x7f"sv},
    {U"digit", U"09"},       {U"graph", U"!~"},
    {U"lower", U"az"},       {U"print", U" ~"},
    {U"punct", U"!/:@[`{~"}, {U"space", U"\t\r  "},
    {U"upper", U"AZ"},       {U"word", U"09AZ__az"},
    {U"xdigit", U"09AFaf"}};

constexpr std::string_view kCategories =
    "C Cc Cf Co Cs L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps S Sc Sk Sm So Z "
    "Zl Zp Zs";

struct Flags {
  bool ignores_case = false;
  bool has_lines = false;
  bool dot_takes_newline = false;
};

class Parser {
 public:
  explicit Parser(std::string_view pattern) : pattern_(pattern) {
    check_size(pattern.size());
    codes_ = codes_of(pattern);
    rest_ = codes_;
  }

  Regex run() {
    Steps steps = choices({}, 0);
    if (!rest_.empty()) refuse("a bracket that was never opened");
    return {std::move(steps), std::move(sets_)};
  }

 private:
  [[noreturn]] void refuse(std::string_view fault, ErrorKind kind = ErrorKind::format) const {
    fail(kind, {"The regular expression ", quote(pattern_), " has ", fault, "."});
  }

  void check_size(size_t size) const {
    if (size > kMostRegexSteps) refuse(cat({"over ", kMostRegexSteps, " steps"}));
  }

  bool sees(std::u32string_view text) const { return rest_.substr(0, text.size()) == text; }

  bool takes(std::u32string_view text) {
    const bool is_there = sees(text);
    if (is_there) rest_.remove_prefix(text.size());
    return is_there;
  }

  char32_t next() {
    if (rest_.empty()) refuse("an unfinished bracket or escape");
    const char32_t code = rest_[0];
    rest_.remove_prefix(1);
    return code;
  }

  std::u32string until(std::u32string_view end) {
    std::u32string text;
    while (!takes(end)) text += next();
    return text;
  }

  // Nothing unless there are `least` digits. A large number stops growing.
  std::optional<int> number(int base, size_t least, size_t most) {
    int value = 0;
    size_t count = 0;
    for (; count < most && !rest_.empty(); ++count, next()) {
      const size_t digit =
          U"0123456789abcdef"sv.substr(0, base).find(rest_[0] < 'A' ? rest_[0] : rest_[0] | 32);
      if (digit == std::u32string_view::npos) break;
      value = std::min(value * base + static_cast<int>(digit), 1 << 24);
    }
    return count < least ? std::nullopt : std::optional(value);
  }

  void append(Steps& steps, const Steps& more) const {
    check_size(steps.size() + more.size());
    steps.insert(steps.end(), more.begin(), more.end());
    progress::beat();
  }

  Steps choices(Flags flags, int depth) {
    if (depth > kRegexNesting) refuse(cat({"groups over ", kRegexNesting, " deep"}));
    Steps all;
    std::vector<size_t> exits;
    for (Steps one = sequence(flags, depth);; one = sequence(flags, depth)) {
      const bool is_last = !takes(U"|");
      if (!is_last) all.push_back({Kind::fork, static_cast<int>(one.size()) + 2});
      append(all, one);
      if (is_last) break;
      exits.push_back(all.size());
      all.push_back({Kind::jump});
    }
    for (const size_t exit : exits) all[exit].operand = static_cast<int>(all.size() - exit);
    return all;
  }

  Steps sequence(Flags& flags, int depth) {
    Steps all;
    while (!rest_.empty() && (is_quoting_ || (!sees(U"|") && !sees(U")")))) {
      if (!is_quoting_ && takes(U"\\Q")) {
        is_quoting_ = !takes(U"\\E");
        continue;
      }
      Steps steps = atom(flags, depth);
      if (is_quoting_) is_quoting_ = !takes(U"\\E");
      if (const auto counts = is_quoting_ ? std::nullopt : repeat_counts()) {
        // Which of several matches is preferred makes no difference to the longest.
        takes(U"?");
        steps = repeated(steps, counts->first, counts->second);
      }
      append(all, steps);
    }
    return all;
  }

  // A brace that opens no counts is an ordinary character.
  std::optional<std::pair<int, int>> repeat_counts() {
    if (takes(U"*")) return {{0, kEndless}};
    if (takes(U"+")) return {{1, kEndless}};
    if (takes(U"?")) return {{0, 1}};
    const std::u32string_view start = rest_;
    if (const std::optional<int> least = takes(U"{") ? number(10, 1, SIZE_MAX) : std::nullopt) {
      const int most = takes(U",") ? number(10, 1, SIZE_MAX).value_or(kEndless) : *least;
      if (takes(U"}")) return {{*least, most}};
    }
    rest_ = start;
    return std::nullopt;
  }

  Steps repeated(const Steps& steps, int least, int most) const {
    if (std::max(least, most) > kMostRepeats) refuse(cat({"over ", kMostRepeats, " repeats"}));
    if (most != kEndless && most < least) refuse("a bad count of repeats");
    const auto size = static_cast<int>(steps.size());
    Steps all;
    if (most == kEndless && least == 0) all.push_back({Kind::fork, size + 2});
    for (int i = 0; i < (most == kEndless ? std::max(least, 1) : most); ++i) {
      if (i >= least && most != kEndless) all.push_back({Kind::fork, (most - i) * (size + 1)});
      append(all, steps);
    }
    if (most == kEndless) all.push_back({Kind::fork, -size});
    return all;
  }

  Steps taking(std::vector<Part> parts, bool is_negated, const Flags& flags) {
    sets_.emplace_back(std::move(parts), is_negated, flags.ignores_case);
    return {{Kind::take, static_cast<int>(sets_.size()) - 1}};
  }

  Steps atom(Flags& flags, int depth) {
    const auto literal = [&](char32_t code) { return taking({{{code, code}}}, false, flags); };
    if (is_quoting_) return literal(next());
    if (repeat_counts()) refuse("a repeat of nothing");
    if (takes(U"(")) return group(flags, depth);
    if (takes(U"[")) return bracketed(flags);
    if (takes(U".")) return taking({{flags.dot_takes_newline ? U"" : U"\n\n"}}, true, flags);
    if (takes(U"^")) return {{flags.has_lines ? Kind::line_start : Kind::text_start}};
    if (takes(U"$")) return {{flags.has_lines ? Kind::line_end : Kind::text_end}};
    if (takes(U"\\A")) return {{Kind::text_start}};
    if (takes(U"\\z")) return {{Kind::text_end}};
    if (takes(U"\\b")) return {{Kind::word_edge}};
    if (takes(U"\\B")) return {{Kind::no_word_edge}};
    if (takes(U"\\C")) refuse("\\C, which ferry lacks", ErrorKind::unsupported);
    if (const std::optional<Part> part = escaped_set()) return taking({*part}, false, flags);
    return literal(character());
  }

  Steps group(Flags& outer, int depth) {
    Flags flags = outer;
    if (!sees(U"?<=") && !sees(U"?<!") && (takes(U"?P<") || takes(U"?<"))) {
      until(U">");
    } else if (takes(U"?")) {
      for (bool is_on = true; !takes(U":");) {
        switch (next()) {
          case 'i': flags.ignores_case = is_on; break;
          case 'm': flags.has_lines = is_on; break;
          case 's': flags.dot_takes_newline = is_on; break;
          case 'U': break;
          case '-': is_on = false; break;
          case ')': outer = flags; return {};
          default: refuse("a kind of group that is not in RE2's syntax");
        }
      }
    }
    Steps steps = choices(flags, depth + 1);
    next();
    return steps;
  }

  Steps bracketed(const Flags& flags) {
    const bool is_negated = takes(U"^");
    std::vector<Part> parts(1);
    do {
      if (sees(U"[:") && rest_.find(U":]", 2) != std::u32string_view::npos) {
        takes(U"[:");
        const bool is_complement = takes(U"^");
        parts.push_back(named_set(until(U":]"), is_complement));
      } else if (const std::optional<Part> part = escaped_set()) {
        parts.push_back(*part);
      } else {
        const char32_t first = character();
        const char32_t last = !sees(U"-]") && takes(U"-") ? character() : first;
        if (last < first) refuse("a range that runs backwards");
        parts[0].edges += {first, last};
      }
    } while (!takes(U"]"));
    return taking(std::move(parts), is_negated, flags);
  }

  Part named_set(std::u32string_view name, bool is_negated) const {
    for (const auto& [known, edges] : kNamedSets) {
      if (known == name) return {std::u32string(edges), "", is_negated};
    }
    refuse("an unknown class");
  }

  std::optional<Part> escaped_set() {
    if (!sees(U"\\") || rest_.size() < 2 ||
        U"dswpDSWP"sv.find(rest_[1]) == std::u32string_view::npos)
      return std::nullopt;
    next();
    const char32_t letter = next();
    bool is_negated = letter < 'a';
    if ((letter | 32) != 'p') return named_set(std::u32string(1, letter | 32), is_negated);
    const bool is_braced = takes(U"{");
    is_negated ^= is_braced && takes(U"^");
    std::string name;
    for (const char32_t code : is_braced ? until(U"}") : std::u32string(1, next()))
      append_utf8(code, name);
    if (name == "Any") return Part{U"", "", !is_negated};
    const std::vector<std::string_view> known = split(kCategories, ' ');
    if (std::find(known.begin(), known.end(), name) == known.end())
      refuse(cat({"the class ", quote(name), ", which ferry lacks"}), ErrorKind::unsupported);
    return Part{U"", name, is_negated};
  }

  char32_t character() {
    if (!takes(U"\\")) return next();
    // One digit but 0 would refer back to a group.
    const std::u32string_view start = rest_;
    if (const std::optional<int> octal = number(8, sees(U"0") ? 1 : 2, 3)) return *octal;
    rest_ = start;
    const char32_t code = next();
    if (code == 'x') {
      const bool is_braced = takes(U"{");
      const std::optional<int> value = is_braced ? number(16, 1, SIZE_MAX) : number(16, 2, 2);
      if (value && static_cast<char32_t>(*value) <= kLastCode && (!is_braced || takes(U"}")))
        return *value;
    }
    if (const size_t control = U"afnrtv"sv.find(code); control != std::u32string_view::npos)
      return U"\a\f\n\r\t\v"[control];
    if (code >= 0x80 || starts_with(category_of(code), "L") || category_of(code) == "Nd")
      refuse("an escape that is not in RE2's syntax");
    return code;
  }

  std::string_view pattern_;
  std::u32string codes_;
  std::u32string_view rest_;
  std::vector<CharacterSet> sets_;
  bool is_quoting_ = false;  // between \Q and \E
};

}  // namespace
}  // namespace regex

Regex Regex::parse(std::string_view pattern) { return regex::Parser(pattern).run(); }

}  // namespace ferry::text
