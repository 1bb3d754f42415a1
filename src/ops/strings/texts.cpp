// Operators that join, match, filter and divide strings.
#include <algorithm>

#include "ops/combine.h"
#include "ops/strings/families.h"
#include "ops/strings/words.h"
#include "text/unicode.h"

namespace ferry::ops::strings {
namespace {

Types infer_string_concat(const Call& call) {
  require_strings(call, 0);
  return {{DType::string, common_shape(call, 0)}};
}

int64_t joined_id(int64_t a, int64_t b) {
  progress::beat();
  return id_of_text(cat({text_of_id(a), text_of_id(b)}));
}

void run_string_concat(const Call& call, const Outputs& out) {
  combine(call.inputs[0], call.inputs[1], out[0], joined_id);
}

struct Pattern : Digest {
  text::Regex regex;
};

Pattern read_pattern(const Node& node) {
  return {{}, text::Regex::parse(node.string("pattern", ""))};
}

Types infer_full_match(const Call& call) {
  require_strings(call, 0);
  return {{DType::boolean, call.shape(0)}};
}

void run_full_match(const Call& call, const Outputs& out) {
  text::Matcher matcher(digest_of(call.node, read_pattern).regex);
  for (int64_t i = 0; i < out[0].count(); ++i)
    out[0].data<int64_t>()[i] = matcher.matches_all(text_at(call.inputs[0], i)) ? 1 : 0;
}

// Without stop words it changes each string alone, and so may have any shape.
Types infer_normalizer(const Call& call) {
  require_strings(call, 0);
  const Normalizing& rule = digest_of(call.node, Normalizing::read);
  Shape shape = call.shape(0);
  if (!rule.has_stop_words()) return {{DType::string, shape}};
  if (shape.empty() || shape.size() > 2 || (shape.size() == 2 && shape[0] != 1))
    misfit({"It takes one row of strings, not shape ", format_shape(shape), "."});
  const Ints ids = call.constant(0).to_ints();
  const auto is_kept = [&](int64_t id) { return !rule.drops(text_of_id(id)); };
  shape.back() = std::max<int64_t>(std::count_if(ids.begin(), ids.end(), is_kept), 1);
  return {{DType::string, shape}};
}

void run_normalizer(const Call& call, const Outputs& out) {
  const Normalizing& rule = digest_of(call.node, Normalizing::read);
  auto* ids = out[0].data<int64_t>();
  *ids = id_of_text("");
  for (int64_t i = 0; i < call.inputs[0].count(); ++i, progress::beat()) {
    const std::string_view text = text_at(call.inputs[0], i);
    if (!rule.drops(text)) *ids++ = id_of_text(rule.changed(text));
  }
}

Carriage carry_normalizer(const Call& call, size_t rank) {
  return digest_of(call.node, Normalizing::read).has_stop_words() ? Carriage{}
                                                                  : elementwise(call, rank);
}

// Where the run of characters from `at` ends that are spaces, or that are not.
size_t end_of_run(std::string_view text, size_t at, bool are_spaces) {
  for (size_t next = at; at < text.size(); at = next) {
    if (text::has(text::next_code(text, next), text::Property::space) != are_spaces) break;
  }
  return at;
}

Tokens split_at_spaces(std::string_view text, size_t most_splits) {
  Tokens parts;
  for (size_t at = end_of_run(text, 0, true); at < text.size();) {
    const size_t end = end_of_run(text, at, false);
    if (parts.size() <= most_splits) {
      parts.push_back(text.substr(at, end - at));
    } else {
      const size_t start = parts.back().data() - text.data();
      parts.back() = text.substr(start, end - start);
    }
    at = end_of_run(text, end, true);
  }
  return parts;
}

Tokens split_at(std::string_view text, std::string_view delimiter, size_t most_splits) {
  Tokens parts;
  for (size_t end = 0;
       parts.size() < most_splits && (end = text.find(delimiter)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + delimiter.size());
  }
  parts.push_back(text);
  return parts;
}

std::vector<Tokens> split_parts(const Call& call) {
  const std::string delimiter = call.node.string("delimiter", "");
  const auto most_splits = static_cast<size_t>(call.node.integer("maxsplit", -1));
  std::vector<Tokens> lists;
  for (const int64_t id : call.constant(0).to_ints()) {
    lists.push_back(delimiter.empty() ? split_at_spaces(text_of_id(id), most_splits)
                                      : split_at(text_of_id(id), delimiter, most_splits));
    progress::beat();
  }
  return lists;
}

std::vector<Tokens> aligned_tokens(const Call& call) {
  TokenFinder finder(digest_of(call.node, Tokenizing::read));
  std::vector<Tokens> lists;
  for (const int64_t id : call.constant(0).to_ints())
    lists.push_back(finder.tokens_of(text_of_id(id)));
  finder.align(lists);
  return lists;
}

// The lists lie along a new last axis, padded with empty strings. A second output has their
// lengths.
Operator dividing(const char* name, int64_t first_opset, size_t outputs, const char* attributes,
                  std::vector<Tokens> (*lists_of)(const Call&)) {
  const auto infer = [lists_of](const Call& call) {
    require_strings(call, 0);
    Shape shape = call.shape(0);
    int64_t& longest = shape.emplace_back(0);
    for (const Tokens& list : lists_of(call))
      longest = std::max(longest, static_cast<int64_t>(list.size()));
    return Types{{DType::string, shape}, {DType::i64, call.shape(0)}};
  };
  const auto run = [lists_of](const Call& call, const Outputs& out) {
    const std::vector<Tokens> lists = lists_of(call);
    const auto width = static_cast<size_t>(out[0].shape().back());
    for (size_t i = 0; i < lists.size(); ++i, progress::beat()) {
      for (size_t j = 0; j < width; ++j)
        out[0].data<int64_t>()[i * width + j] = id_of_text(j < lists[i].size() ? lists[i][j] : "");
      if (out.size() > 1) out[1].data<int64_t>()[i] = static_cast<int64_t>(lists[i].size());
    }
  };
  return {name, first_opset, {1, 1, outputs}, attributes, Kind::computes, infer, run};
}

}  // namespace

void declare_texts(Table& table) {
  add(table, {"RegexFullMatch",
              20,
              {1, 1},
              "pattern",
              Kind::computes,
              infer_full_match,
              run_full_match,
              elementwise,
              read_early<read_pattern>});
  add(table, {"StringConcat",
              20,
              {2, 2},
              "",
              Kind::computes,
              infer_string_concat,
              run_string_concat,
              elementwise});
  add(table, {"StringNormalizer",
              10,
              {1, 1},
              "case_change_action is_case_sensitive locale stopwords",
              Kind::computes,
              infer_normalizer,
              run_normalizer,
              carry_normalizer,
              read_early<Normalizing::read>});
  add(table, dividing("StringSplit", 20, 2, "delimiter maxsplit", split_parts));
  add(table, dividing("com.microsoft.Tokenizer", 1, 1,
                      "mark mincharnum pad_value separators tokenexp", aligned_tokens))
      .limitation = read_early<Tokenizing::read>;
}

}  // namespace ferry::ops::strings
