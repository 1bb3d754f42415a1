#include <cstdlib>
#include <ctime>
#include <filesystem>

#include "support.h"
#include "text/folder.h"
#include "text/tokenizer.h"

using namespace ferry;

namespace {

const std::string kTinyTokenizers = FERRY_FIXTURES "/tokenizers";

text::Tokenizer tokenizer_of(const Json& annotation) {
  return text::Tokenizer(Json::parse(annotation.at("tokenizer").string()));
}

text::Tokenizer tokenizer_in(const std::string& folder) {
  const auto read = [&](const std::string& name) -> std::optional<Bytes> {
    if (!std::filesystem::exists(folder + "/" + name)) return std::nullopt;
    return test::file_bytes(folder + "/" + name);
  };
  return tokenizer_of(text::annotation_of_folder(read, std::nullopt));
}

Json annotation_of_files(const std::map<std::string, std::string>& files,
                         std::optional<int64_t> most_positions = std::nullopt) {
  const auto read = [&](const std::string& name) -> std::optional<Bytes> {
    if (files.count(name) == 0) return std::nullopt;
    return test::bytes_of(files.at(name));
  };
  return text::annotation_of_folder(read, most_positions);
}

// tools/peers/tokenizer_cases.py writes the cases.
void check_tokenizer_cases(const std::string& folder) {
  const text::Tokenizer tokenizer = tokenizer_in(folder);
  const Bytes cases = test::file_bytes(folder + "/cases.jsonl");
  int wrong = 0;
  for (const std::string_view line : split(trim(cases.view), '\n')) {
    const Json expected = Json::parse(line);
    const std::vector<std::string> texts = expected.at("texts").strings();
    const text::Encoding found =
        tokenizer.encode({texts.begin(), texts.end()}, {expected.at("max_length").integer()});
    Ints offsets;
    for (const text::Span& span : found.origins)
      offsets.insert(offsets.end(), {span.start, span.end});
    const std::pair<const char*, Ints> measures[] = {
        {"ids", {found.ids.begin(), found.ids.end()}},
        {"types", {found.types.begin(), found.types.end()}},
        {"offsets", offsets}};
    for (const auto& [name, actual] : measures) {
      if (expected[name].is_null() || expected[name].integers() == actual || ++wrong > 3) continue;
      CAPTURE(folder, name, expected.at("texts").dump());
      CHECK(actual == expected[name].integers());
    }
  }
  CAPTURE(folder);
  CHECK(wrong == 0);
}

constexpr const char* kTinyVocabulary = "[PAD]\n[UNK]\n[CLS]\n[SEP]\nferry\r\nFerry\n##s\n";

}  // namespace

TEST_CASE("tokenisers give the ids, types and offsets of the tokenizers library") {
  std::vector<std::string> roots{kTinyTokenizers};
  if (const char* models = std::getenv("FERRY_MODELS"))
    roots.push_back(cat({models, "/tokenizers"}));
  int checked = 0;
  for (const std::string& root : roots) {
    for (const auto& entry : std::filesystem::directory_iterator(root)) {
      check_tokenizer_cases(entry.path().string());
      ++checked;
    }
  }
  CHECK(checked >= 4);
}

TEST_CASE("tokenisers are made from vocab.txt, as its configuration says") {
  using Ids = std::vector<int32_t>;
  const auto ids = [](const std::string& configuration, std::string_view text, int64_t most) {
    const Json annotation = annotation_of_files({{"vocab.txt", kTinyVocabulary},
                                                 {"added_tokens.json", R"({"quay": 7})"},
                                                 {"tokenizer_config.json", configuration}});
    return tokenizer_of(annotation)
        .encode({text}, {most, annotation.at("keeps_end").boolean()})
        .ids;
  };
  CHECK(ids("{}", "Ferrys [SEP] QUAY boat", 99) == Ids{2, 4, 6, 3, 7, 1, 3});
  CHECK(ids(R"({"do_lower_case": false})", "Ferrys", 99) == Ids{2, 5, 6, 3});
  CHECK(ids("{}", "ferrys boat", 4) == Ids{2, 4, 6, 3});
  CHECK(ids(R"({"truncation_side": "left"})", "ferrys boat", 4) == Ids{2, 6, 1, 3});
  CHECK(annotation_of_files({{"config.json", "{}"}}).is_null());
}

TEST_CASE("tokenisers take the length for sentences first, and none past the model's positions") {
  std::map<std::string, std::string> files{{"vocab.txt", kTinyVocabulary}};
  const auto length = [&](std::optional<int64_t> most) {
    return annotation_of_files(files, most).at("max_length").integer();
  };
  files["tokenizer_config.json"] = R"({"model_max_length": 1000000000000000019884624838656})";
  CHECK(length(std::nullopt) == 512);
  CHECK(length(2048) == 2048);
  files["tokenizer_config.json"] = R"({"model_max_length": 300})";
  CHECK(length(2048) == 300);
  files["sentence_bert_config.json"] = R"({"max_seq_length": 256})";
  CHECK(length(2048) == 256);
  CHECK(length(100) == 100);
}

TEST_CASE("tokenisers that need more than ferry has are refused by name") {
  const auto refusal = [](const std::string& stage, const std::string& settings = "") {
    const std::string file =
        cat({"{", stage, R"("model": {)", settings, R"("vocab": {"a": 0}, "merges": []}})"});
    return test::error_of([&] { annotation_of_files({{"tokenizer.json", file}}); });
  };
  const auto names = [](const std::string& error, const char* name) {
    return starts_with(error, "unsupported") && test::contains(error, name);
  };
  CHECK(refusal("") == "no error");
  CHECK(names(refusal(R"("normalizer": {"type": "Nmt"},)"), "Nmt"));
  CHECK(names(refusal(R"("normalizer": {"type": "Replace", "content": "",
                                        "pattern": {"Regex": "a+b"}},)"),
              "a+b"));
  CHECK(names(refusal(R"("pre_tokenizer": {"type": "Split"},)"), "Split"));
  CHECK(names(refusal(R"("post_processor": {"type": "Novel"},)"), "Novel"));
  CHECK(names(refusal("", R"("type": "WordLevel",)"), "WordLevel"));
  CHECK(names(refusal("", R"("byte_fallback": true,)"), "byte_fallback"));
  CHECK(names(refusal("", R"("dropout": 0.1,)"), "dropout"));
  CHECK(names(test::error_of([] {
                annotation_of_files(
                    {{"vocab.txt", kTinyVocabulary},
                     {"tokenizer_config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})"}});
              }),
              "BertJapaneseTokenizer"));
}

TEST_CASE("tokenisers take about linear time on long words and long texts") {
  if (test::is_windows()) SKIP("There, clock() also counts the time that others take.");
  for (const auto& entry : std::filesystem::directory_iterator(kTinyTokenizers)) {
    const text::Tokenizer tokenizer = tokenizer_in(entry.path().string());
    for (const char* unit :
         {"a", " ", "\xcc\x81\xcc\xa3", " <mask>", "ahoy ", "\xf0\x9f\x98\x80"}) {
      const auto seconds = [&](int repeats) {
        std::string text;
        for (int i = 0; i < repeats; ++i) text += unit;
        const std::clock_t start = std::clock();
        tokenizer.encode({text}, {1 << 30});
        return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
      };
      CAPTURE(entry.path().string(), unit);
      // Quadratic time would make it 400 times as long.
      CHECK(seconds(40000) < 100 * seconds(2000) + 0.05);
    }
  }
}
