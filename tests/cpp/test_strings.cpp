#include "core/strings.h"
#include "ops/missing.h"
#include "passes/simplify.h"
#include "runtime/row_model.h"
#include "support.h"
#include "text/regex.h"

using namespace ferry;
using namespace ferry::test;

namespace {

using Texts = std::vector<std::string>;

Tensor row_of(const Texts& texts) {
  return string_tensor({static_cast<int64_t>(texts.size())}, texts);
}

Tensor result_of_one(const char* op, const Tensor& x, Attributes attributes) {
  GraphBuilder g;
  const std::string y = g.node(op, {g.input(x.shape(), x.dtype())}, std::move(attributes));
  return reference_engine(g.finish({y})).run({x}).at(0);
}

std::string first_match(std::string_view pattern, std::string_view text) {
  const text::Regex regex = text::Regex::parse(pattern);
  return std::string(text::Matcher(regex).find(text, 0).value_or("none"));
}

// For inputs of 3 columns and of 1, a letter for each column, or one for all: t if a missing value
// is taken, and - if not.
std::string taken_by(Graph graph) {
  graph.inputs[0].shape = Shape{kOpenSize, 3};
  graph.inputs[1].shape = Shape{kOpenSize, 1};
  std::string letters;
  for (const auto& rules : ops::missing_rules(graph)) {
    for (const ops::MissingRule& rule : rules) letters += rule.is_taken ? "t" : "-";
    letters += rules.empty() ? "- " : " ";
  }
  return letters;
}

std::string imputed(GraphBuilder& g, const std::string& x, double mark = NAN) {
  return g.node("ai.onnx.ml.Imputer", {x},
                {{"imputed_value_floats", Attribute::of_reals({1})},
                 {"replaced_value_float", Attribute::of_real(mark)}});
}

}  // namespace

TEST_CASE("a text lasts only while a tensor holds it") {
  drop_unheld_texts();
  const int64_t before = bytes_of_texts();
  std::optional<Tensor> constant = row_of({"a constant"});
  const int64_t passing = id_of_text("a passing text");
  drop_unheld_texts();
  CHECK(texts_of(*constant) == Texts{"a constant"});
  CHECK(id_of_text("its successor") != passing);
  CHECK(starts_with(error_of([&] { text_of_id(passing); }), "crash"));
  constant.reset();
  drop_unheld_texts();
  CHECK(bytes_of_texts() == before);
  CHECK(
      contains(error_of([] { id_of_text(std::string(limits::kStringBytes + 1, 'a')); }), "limit"));
}

TEST_CASE("a regular expression finds the longest of the first matches") {
  CHECK(first_match("a|ab|bcd", "xabcd") == "ab");
  CHECK(first_match(R"(\b\w\w+\b)", "a cat") == "cat");
  CHECK(first_match(R"(\p{Lu}\pL{2,3})", "le \xc3\x89t\xc3\xa9 chaud") == "\xc3\x89t\xc3\xa9");
  CHECK(first_match("(?i)[^k]", "Kk1") == "1");
  CHECK(first_match("^b$", "a\nb") == "none");
  CHECK(first_match("(?m)^b$", "a\nb") == "b");
  CHECK(first_match(R"([]\d-]+\Q.*\E)", "x]-1.*") == "]-1.*");
  // Backtracking would take 2^5000 steps.
  CHECK(first_match("(a*)*(a|aa)+b", std::string(5000, 'a')) == "none");
}

TEST_CASE("a regular expression past RE2's syntax or ferry's limits is refused") {
  const std::string deep(text::kRegexNesting + 1, '(');
  for (const std::string& pattern : Texts{"(a", "a)", "[a", "a**", "\\", "(a)\\1", "a(?=b)",
                                          "[b-a]", "a{1001}", "(a{1000}){1000}", deep}) {
    CAPTURE(pattern);
    CHECK(starts_with(error_of([&] { text::Regex::parse(pattern); }), "format"));
  }
  CHECK(starts_with(error_of([] { text::Regex::parse(R"(\p{Greek})"); }), "unsupported"));
}

TEST_CASE("strings are cast to numbers and back") {
  const auto to = [](DType type) {
    return Attributes{{"to", Attribute::of_int(onnx_code_of(type))}};
  };
  const Tensor reals = result_of_one("Cast", row_of({"+1.5", "1E3", "-inf"}), to(DType::f32));
  CHECK(texts_of(result_of_one("Cast", reals, to(DType::string))) == Texts{"1.5", "1000", "-INF"});
  CHECK(result_of_one("Cast", row_of({"007", "9007199254740993"}), to(DType::i64)).to_ints() ==
        Ints{7, 9007199254740993});
  CHECK(starts_with(error_of([&] { result_of_one("Cast", row_of({"one"}), to(DType::f32)); }),
                    "input"));
}

TEST_CASE("tables map categories in both directions") {
  const Attributes table{{"cats_strings", Attribute::of_strings({"a", "b"})},
                         {"cats_int64s", Attribute::of_ints({5, 6})}};
  CHECK(result_of_one("ai.onnx.ml.CategoryMapper", row_of({"b", "c"}), table).to_ints() ==
        Ints{6, -1});
  CHECK(texts_of(result_of_one("ai.onnx.ml.CategoryMapper", Tensor::of_ints({5, 0}), table)) ==
        Texts{"a", "_Unused"});
  CHECK(result_of_one("ai.onnx.ml.LabelEncoder", row_of({"b", "a"}),
                      {{"classes_strings", table.at("cats_strings")}})
            .to_ints() == Ints{1, 0});
  const Attributes floats{{"keys_floats", Attribute::of_reals({0.1F, NAN})},
                          {"values_int64s", table.at("cats_int64s")}};
  CHECK(result_of_one("ai.onnx.ml.LabelEncoder", Tensor::of_reals(DType::f64, {3}, {NAN, 0.1, 0}),
                      floats)
            .to_ints() == Ints{6, 5, -1});
}

TEST_CASE(
    "counting n-grams straight from texts keeps the answers, and proves the rows independent") {
  GraphBuilder g;
  std::string x = g.node("StringNormalizer", {g.input({3}, DType::string)},
                         {{"case_change_action", Attribute::of_string("LOWER")}});
  x = g.node(
      "com.microsoft.Tokenizer", {x},
      {{"tokenexp", Attribute::of_string("[a-z]+")}, {"pad_value", Attribute::of_string("#")}});
  const Graph source =
      g.finish({g.node("TfIdfVectorizer", {g.node("Flatten", {x})},
                       {{"mode", Attribute::of_string("TF")},
                        {"min_gram_length", Attribute::of_int(1)},
                        {"max_gram_length", Attribute::of_int(2)},
                        {"max_skip_count", Attribute::of_int(0)},
                        {"pool_strings", Attribute::of_strings({"a", "b", "a", "b"})},
                        {"ngram_counts", Attribute::of_ints({0, 2})},
                        {"ngram_indexes", Attribute::of_ints({0, 1, 2})}})});
  Graph joined = passes::simplify(source);
  joined.inputs[0].shape = Shape{kOpenSize};
  CHECK(joined.nodes.size() == 1);
  CHECK(runtime::study_rows(joined, {{}}, 1).proof.holds());
  for (const Graph& graph : {source, joined}) {
    CHECK(reference_engine(graph).run({row_of({"A b, a c b", "", "b"})})[0].to_reals() ==
          std::vector<double>{2, 2, 1, 0, 0, 0, 0, 1, 0});
  }
}

TEST_CASE("the fast path normalises rows of counts as the reference does") {
  for (const char* norm : {"L1", "L2"}) {
    GraphBuilder g;
    // Some rows are all zeros.
    const std::string counts = g.node("Relu", {g.input({40, 3})});
    check_fast_path(
        g, {g.node("ai.onnx.ml.Normalizer", {counts}, {{"norm", Attribute::of_string(norm)}})});
  }
}

TEST_CASE("a column takes missing values only if all that reads it does") {
  GraphBuilder g;
  const std::string x = g.input({2, 3});
  const std::string z = g.input({2, 1});
  const std::string all =
      g.node("Concat", {x, g.node("Neg", {z})}, {{"axis", Attribute::of_int(1)}});
  const auto columns = [&](const Ints& chosen) {
    return g.node("ai.onnx.ml.ArrayFeatureExtractor", {all, g.weight(Tensor::of_ints(chosen))});
  };
  SECTION("columns are told apart") {
    CHECK(taken_by(g.finish({imputed(g, columns({0, 1, 3})), g.node("Relu", {columns({1, 2})})})) ==
          "t-- t ");
  }
  SECTION("an imputer for another mark does not") {
    CHECK(taken_by(g.finish({imputed(g, all, -1)})) == "- - ");
  }
  SECTION("a test for NaN does, if it chooses something else") {
    const std::string other = g.weight(Shape{1});
    const std::string filled = g.node("Where", {g.node("IsNaN", {x}), other, x});
    CHECK(taken_by(g.finish({filled, g.node("Where", {g.node("IsNaN", {z}), z, other})})) ==
          "t - ");
  }
  SECTION("a comparison must leave NaN as it is") {
    const std::string zero = g.weight(Shape{1});
    const std::string spared = g.node("Where", {g.node("Less", {x, zero}), zero, x});
    const std::string lost = g.node("Where", {g.node("Greater", {z, zero}), z, zero});
    CHECK(taken_by(g.finish({imputed(g, spared), imputed(g, lost)})) == "t - ");
  }
}
