// Counting the n-grams of a vocabulary, in rows of tokens or straight from texts.
#include <algorithm>
#include <unordered_map>

#include "core/limits.h"
#include "ops/strings/families.h"
#include "ops/strings/words.h"

namespace ferry::ops::strings {
namespace {

// Tokens are numbered from 1, with 0 for any that is unknown. N-grams form a tree. Its node 0 is
// the root, and the others each stand for an n-gram or for the start of one.
class Ngrams : public Digest {
 public:
  static Ngrams read(const Node& node) {
    Ngrams ngrams;
    ngrams.read_settings(node);
    ngrams.plant(ngrams.read_pool(node), node.integers("ngram_counts"),
                 node.integers("ngram_indexes"));
    return ngrams;
  }

  int64_t width() const { return width_; }
  bool has_texts() const { return texts_.has_data(); }

  int64_t token_of(std::string_view text) const { return found_in(text_tokens_, text); }
  int64_t token_of(int64_t number) const { return found_in(number_tokens_, number); }

  void count(const Ints& tokens, double* row) const {
    std::fill_n(row, width_, 0.0);
    const auto length = static_cast<int64_t>(tokens.size());
    for (int64_t skip = 0; skip <= most_skipped_ && skip < length; ++skip, progress::beat()) {
      for (int64_t start = 0; start < length; ++start) {
        int64_t node = 0;
        for (int64_t at = start; at < length && tokens[at] != 0; at += skip + 1) {
          node = found_in(branches_, branch(node, tokens[at]));
          if (node == 0) break;
          // A single token is counted once, whatever may be skipped.
          if (columns_[node] >= 0 && (at > start || skip == 0)) tally(columns_[node], row);
        }
      }
    }
  }

 private:
  template <class Key>
  static int64_t found_in(const std::unordered_map<Key, int64_t>& table, Key key) {
    const auto found = table.find(key);
    return found == table.end() ? 0 : found->second;
  }

  static int64_t branch(int64_t node, int64_t token) { return node << 32 | token; }

  // Weights go by column, as in ONNX Runtime and in ONNX's own reference.
  void tally(int64_t column, double* row) const {
    row[column] = (adds_ ? row[column] : 0) + (weights_.empty() ? 1 : weights_[column]);
  }

  void read_settings(const Node& node) {
    const std::string mode = node.string("mode", "");
    shortest_ = node.integer("min_gram_length");
    longest_ = node.integer("max_gram_length");
    most_skipped_ = node.integer("max_skip_count");
    adds_ = mode != "IDF";
    if (mode != "TF") weights_ = node.reals("weights");
    if ((mode != "TF" && mode != "IDF" && mode != "TFIDF") || shortest_ < 1 ||
        longest_ < shortest_ || most_skipped_ < 0)
      fail(ErrorKind::format, {"Its mode or its lengths are not valid."});
  }

  Ints read_pool(const Node& node) {
    Ints pool = node.integers("pool_int64s");
    const std::vector<std::string> texts = node.strings("pool_strings");
    if (!texts.empty()) {
      texts_ = string_tensor({static_cast<int64_t>(texts.size())}, texts);
      pool = texts_.to_ints();
    }
    for (int64_t& item : pool) {
      item = has_texts()
                 ? text_tokens_.try_emplace(text_of_id(item), text_tokens_.size() + 1).first->second
                 : number_tokens_.try_emplace(item, number_tokens_.size() + 1).first->second;
    }
    return pool;
  }

  // The pool has all the 1-grams, then all the 2-grams, and so on, from these `starts`.
  void plant(const Ints& pool, Ints starts, const Ints& columns) {
    const auto damaged = [] { fail(ErrorKind::format, {"Its lists of n-grams do not agree."}); };
    const auto [lowest, highest] = std::minmax_element(columns.begin(), columns.end());
    if (columns.empty() || *lowest < 0 || *highest >= limits::kElements || pool.size() > INT32_MAX)
      damaged();
    width_ = *highest + 1;
    if (!weights_.empty() && static_cast<int64_t>(weights_.size()) < width_) damaged();
    starts.push_back(static_cast<int64_t>(pool.size()));
    if (starts[0] < 0 || !std::is_sorted(starts.begin(), starts.end())) damaged();
    size_t count = 0;
    for (int64_t size = 1; size < static_cast<int64_t>(starts.size()); ++size) {
      if ((starts[size] - starts[size - 1]) % size != 0) damaged();
      for (int64_t at = starts[size - 1]; at < starts[size]; at += size, ++count) {
        if (count == columns.size()) damaged();
        if (size >= shortest_ && size <= longest_) add_ngram(&pool[at], size, columns[count]);
      }
    }
    constexpr int64_t kEntryBytes = 64;
    bytes = kEntryBytes * static_cast<int64_t>(columns_.size() + text_tokens_.size());
  }

  void add_ngram(const int64_t* tokens, int64_t size, int64_t column) {
    int64_t node = 0;
    for (int64_t i = 0; i < size; ++i) {
      node = branches_.try_emplace(branch(node, tokens[i]), branches_.size() + 1).first->second;
    }
    columns_.resize(branches_.size() + 1, -1);
    columns_[node] = column;
    progress::beat();
  }

  int64_t shortest_ = 1;
  int64_t longest_ = 1;
  int64_t most_skipped_ = 0;
  int64_t width_ = 0;
  bool adds_ = true;
  std::vector<double> weights_;
  Tensor texts_;  // holds the keys below
  std::unordered_map<std::string_view, int64_t> text_tokens_;
  std::unordered_map<int64_t, int64_t> number_tokens_;
  std::unordered_map<int64_t, int64_t> branches_;
  Ints columns_;  // by node; -1 for one that only starts n-grams
};

void require_rows_or_one(const Call& call, const Ngrams& ngrams) {
  ngrams.has_texts() ? require_strings(call, 0) : call.require_integer(0);
  if (call.inputs[0].rank() != 1 && call.inputs[0].rank() != 2)
    misfit({"It takes one or two axes, not shape ", format_shape(call.shape(0)), "."});
}

Types infer_vectorizer(const Call& call) {
  const Ngrams& ngrams = digest_of(call.node, Ngrams::read);
  require_rows_or_one(call, ngrams);
  Shape shape = call.shape(0);
  shape.back() = ngrams.width();
  return {{DType::f32, shape}};
}

void run_vectorizer(const Call& call, const Outputs& out) {
  const Ngrams& ngrams = digest_of(call.node, Ngrams::read);
  Ints tokens(call.shape(0).back());
  const auto* item = call.inputs[0].data<int64_t>();
  for (int64_t first = 0; first < out[0].count(); first += ngrams.width()) {
    for (int64_t& token : tokens)
      token = ngrams.has_texts() ? ngrams.token_of(text_of_id(*item++)) : ngrams.token_of(*item++);
    ngrams.count(tokens, out[0].data<double>() + first);
  }
}

Carriage carry_vectorizer(const Call& /*call*/, size_t rank) { return combining(rank, -1); }

// The three operators that the rewrite count_text_ngrams joins, with all their attributes.
struct TextNgrams : Digest {
  Normalizing normalizing;
  Tokenizing tokenizing;
  Ngrams ngrams;
};

TextNgrams read_text_ngrams(const Node& node) {
  TextNgrams all{{}, Normalizing::read(node), Tokenizing::read(node), Ngrams::read(node)};
  all.bytes = all.ngrams.bytes;
  return all;
}

Types infer_text_ngrams(const Call& call) {
  const Ngrams& ngrams = digest_of(call.node, read_text_ngrams).ngrams;
  require_strings(call, 0);
  require_rows_or_one(call, ngrams);
  return {{DType::f32, {call.shape(0)[0], ngrams.width()}}};
}

// Each row gets what it would get alone, so it is never padded to the length of another.
void run_text_ngrams(const Call& call, const Outputs& out) {
  const TextNgrams& all = digest_of(call.node, read_text_ngrams);
  TokenFinder finder(all.tokenizing);
  const int64_t rows = call.shape(0)[0];
  std::vector<std::string> texts(call.inputs[0].count() / rows);
  std::vector<Tokens> lists;
  Ints tokens;
  for (int64_t row = 0, at = 0; row < rows; ++row) {
    lists.clear();
    for (std::string& text : texts) {
      const std::string_view given = text_at(call.inputs[0], at++);
      if (all.normalizing.drops(given)) continue;
      text = all.normalizing.changed(given);
      lists.push_back(finder.tokens_of(text));
    }
    finder.align(lists);
    tokens.clear();
    for (const Tokens& list : lists) {
      for (const std::string_view token : list) tokens.push_back(all.ngrams.token_of(token));
    }
    all.ngrams.count(tokens, out[0].data<double>() + row * all.ngrams.width());
  }
}

Carriage carry_text_ngrams(const Call& /*call*/, size_t /*rank*/) {
  return {{{0, kCombined}}, {{0, kUnknown}}};
}

}  // namespace

void declare_ngrams(Table& table) {
  add(table, {"TfIdfVectorizer",
              9,
              {1, 1},
              "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes "
              "pool_int64s pool_strings weights",
              Kind::computes,
              infer_vectorizer,
              run_vectorizer,
              carry_vectorizer,
              read_early<Ngrams::read>});
  add(table,
      {"ferry.TextNgrams",
       1,
       {1, 1},
       "case_change_action is_case_sensitive locale stopwords mark mincharnum pad_value "
       "separators tokenexp max_gram_length max_skip_count min_gram_length mode ngram_counts "
       "ngram_indexes pool_strings weights",
       Kind::computes,
       infer_text_ngrams,
       run_text_ngrams,
       carry_text_ngrams,
       read_early<read_text_ngrams>});
}

}  // namespace ferry::ops::strings
