// Keras's files, and the HDF5 and ZIP that they come in. Their answers are tested from R.
#include <cmath>

#include "formats/hdf5/file.h"
#include "formats/keras/layer.h"
#include "formats/keras/reader.h"
#include "formats/zip/archive.h"
#include "formats/zip/inflate.h"
#include "support.h"
#include "targets.h"

using namespace ferry;
using namespace ferry::test;

namespace {

// Python's zipfile wrote this archive, so reading it checks inflating against zlib's checksums.
Bytes keras_fixture(const std::string& name) {
  static formats::zip::Archive archive(file_bytes(FERRY_FIXTURES "/keras.zip"));
  return archive.read(name);
}

std::string keras_error(std::string_view bytes) {
  return error_of([&] { formats::keras::read_bytes(bytes_of(bytes)); });
}

std::string sentiment_config(const char* name) {
  return std::string(formats::zip::Archive(keras_fixture(name)).read("config.json").view);
}

// The error for the classifier's weights under another description.
std::string error_for_config(const std::string& config) {
  return error_of(
      [&] { formats::keras::build_model(config, keras_fixture("classifier-2.h5"), "2.15"); });
}

std::string classifier_with(std::string_view from, std::string_view to) {
  formats::hdf5::File file(keras_fixture("classifier-2.h5"));
  std::string config(file.texts(file.objects().at(""), "model_config")->at(0));
  return config.replace(config.find(from), from.size(), to);
}

}  // namespace

TEST_CASE("JSON may hold the numbers that Python writes") {
  const std::vector<double> values = Json::parse("[NaN, Infinity, -Infinity, -1.5]").reals();
  CHECK(std::isnan(values[0]));
  CHECK(values[1] == HUGE_VAL);
  CHECK(values[2] == -HUGE_VAL);
  CHECK(values[3] == -1.5);
}

TEST_CASE("classes are put in snake case as Keras does it") {
  using formats::keras::snake_case;
  CHECK(snake_case("PReLU") == "p_re_lu");
  CHECK(snake_case("Conv2DTranspose") == "conv2d_transpose");
  CHECK(snake_case("ConvLSTM2D") == "conv_lstm2d");
  CHECK(snake_case("SimpleRNNCell") == "simple_rnn_cell");
}

TEST_CASE("stored blocks and fixed codes inflate, to the stated size only") {
  using namespace std::string_view_literals;
  // From zlib, at levels 0 and 9.
  CHECK(formats::zip::inflate("\x01\x03\x00\xfc\xff\x61\x62\x63"sv, 3).view == "abc");
  constexpr std::string_view kRepeats = "\x4b\x4c\x4a\x4e\x44\x42\x00"sv;
  CHECK(formats::zip::inflate(kRepeats, 15).view == "abcabcabcabcabc");
  for (const uint64_t size : {uint64_t{14}, uint64_t{16}, uint64_t{1} << 36})
    CHECK(contains(error_of([&] { formats::zip::inflate(kRepeats, size); }), "is damaged"));
}

TEST_CASE("a Keras file's JSON is held to its limit before it is inflated") {
  std::string bytes(keras_fixture("deferred-3.zip").view);
  // The last mention of a name is in the archive's directory.
  const size_t entry = bytes.rfind("PK\x01\x02", bytes.rfind("config.json"));
  REQUIRE(bytes[entry + 10] == 8);                   // deflated
  bytes.replace(entry + 24, 4, "\x01\xe1\xf5\x05");  // its size, as 100,000,001
  CHECK(contains(keras_error(bytes), "config.json\" is past the limit of 100.0 MB"));
}

TEST_CASE("parts of HDF5 that Keras does not use are refused by name") {
  CHECK(contains(keras_error(keras_fixture("chunked.h5").view), "lacks: chunked arrays"));
  CHECK(contains(keras_error(keras_fixture("compressed.h5").view), "lacks: filters"));
  CHECK(contains(keras_error(keras_fixture("linked.h5").view), "lacks: external links"));
  CHECK(contains(keras_error(keras_fixture("circular.h5").view), "holds no Keras model"));
}

TEST_CASE("a Keras file that is cut short anywhere gives a format error") {
  for (const char* name : {"classifier-2.h5", "deferred-3.new.h5", "sentiment-3.keras"}) {
    const Bytes file = keras_fixture(name);
    for (size_t size = 8; size < file.view.size(); size += 997)
      CHECK(starts_with(keras_error(file.view.substr(0, size)), "format"));
  }
}

TEST_CASE("a Keras setting that is not followed is refused, unless it is off") {
  const auto with_setting = [](const char* setting) {
    return error_for_config(classifier_with("\"filters\"", cat({setting, ", \"filters\""})));
  };
  CHECK(with_setting("\"novel\": null, \"other\": false") == "no error");
  CHECK(contains(with_setting("\"novel\": 1"), "lacks: Conv2D with \"novel\""));
  CHECK(contains(error_for_config(classifier_with("\"softmax\"", "\"mine\"")),
                 "activation \"mine\""));
  CHECK(contains(error_for_config(classifier_with("\"filters\": 3", "\"filters\": 4")), "imply"));
}

TEST_CASE("Keras layers that form a cycle or nest too deeply are refused") {
  std::string config = sentiment_config("sentiment-2.keras");
  const std::string edge = "[\"extra\", 0, 0, {}]";
  config.replace(config.find(edge), edge.size(), "[\"liked\", 0, 0, {}]");
  const Bytes weights =
      formats::zip::Archive(keras_fixture("sentiment-2.keras")).read("model.weights.h5");
  CHECK(contains(error_of([&] { formats::keras::build_model(config, weights, "2.15"); }), "cycle"));

  std::string nested = R"({"class_name": "Flatten"})";
  for (int depth = 0; depth < 20; ++depth)
    nested = cat({R"({"class_name": "Sequential", "config": [)", nested, "]}"});
  CHECK(contains(error_for_config(nested), "limit of 16 levels"));
}

TEST_CASE("Keras files survive seeded damage") {
  std::mt19937 random(18);
  // Zeros are mostly spare room. In JSON, a new digit leaves the text readable.
  const auto damaged = [&](std::string bytes, bool is_text) {
    for (int changes = 1 + static_cast<int>(random() % 3); changes > 0;) {
      char& byte = bytes[random() % bytes.size()];
      if (is_text ? byte < '0' || byte > '9' : byte == 0) continue;
      byte = static_cast<char>(is_text ? '0' + random() % 10 : random());
      --changes;
    }
    return bytes;
  };
  for (int round = 0; round < 12; ++round) {
    CAPTURE(round);
    for (const char* name : {"classifier-2.old.h5", "deferred-3.h5", "deferred-3.new.h5"}) {
      const std::string bytes = damaged(std::string(keras_fixture(name).view), false);
      CHECK_NOTHROW(fuzz::hdf5(bytes));
      CHECK_NOTHROW(fuzz::keras_file(bytes));
    }
    CHECK_NOTHROW(fuzz::zip(damaged(std::string(keras_fixture("deferred-3.zip").view), false)));
    const char* name = round % 2 == 0 ? "sentiment-2.keras" : "sentiment-3.keras";
    CHECK_NOTHROW(fuzz::keras_config(damaged(sentiment_config(name), true)));
  }
}
