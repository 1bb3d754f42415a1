#include <cmath>

#include "data/examples.h"
#include "data/text_fields.h"
#include "data/tfrecord.h"
#include "support.h"

using namespace ferry;

namespace {

// A column's numbers, column-major, from a file that comes `step` bytes at a time.
std::vector<double> numbers_in(data::TfRecordParser parser, std::string_view bytes, size_t step,
                               int64_t column) {
  std::vector<double> numbers;
  for (size_t at = 0; at < bytes.size(); at += step) {
    const auto batch = parser.parse(bytes.substr(at, step), at + step >= bytes.size());
    const int64_t rows = batch->array.length;
    if (rows == 0) continue;
    const data::Examples examples(batch, {column}, 0, rows, 1, {kOpenSize});
    const int64_t width = element_count(examples.shape());
    numbers.resize(numbers.size() + rows * width);
    examples.copy<double>({0, rows, 0, width}, &numbers[numbers.size() - rows * width]);
  }
  return numbers;
}

}  // namespace

TEST_CASE("TensorFlow's records are read in chunks of any size, and every byte is checked") {
  const auto file = test::file_bytes(FERRY_FIXTURES "/numbers.tfrecord");
  constexpr int64_t kColumnC = 3;  // after a, b and big
  for (const size_t step : {1, 13, 200, 100000}) {
    const auto numbers = numbers_in(data::TfRecordParser(), file.view, step, kColumnC);
    REQUIRE(numbers.size() == 40);
    for (int row = 1; row <= 40; ++row) CHECK(numbers[row - 1] == row % 3);
  }
  for (size_t at = 0; at < 400; ++at) {
    std::string damaged(file.view);
    damaged[at] ^= 1;
    CHECK(test::contains(test::error_of([&] { data::TfRecordParser().parse(damaged, true); }),
                         "checksum"));
  }
}

TEST_CASE("a flat list is a row-major tensor, and a null list is a row of NaN") {
  std::vector<data::Builder> columns{data::Builder::list_of("x", data::Builder::kInt64)};
  for (int row = 0; row < 11; ++row) {
    if (row == 9) {
      columns[0].add_null();
      continue;
    }
    for (int64_t i = 0; i < 6; ++i) columns[0].items().add(10 * row + i);
    columns[0].end_list();
  }
  const data::Examples examples(data::Builder::finish(columns, 11), {0}, 9, 2, 1, {2, 3});
  CHECK(examples.shape() == Shape{2, 3});
  std::vector<float> values(6);
  CHECK(examples.copy<float>({1, 1, 0, 6}, values.data()));
  CHECK(values == std::vector<float>{100, 103, 101, 104, 102, 105});
  CHECK_FALSE(examples.copy<float>({0, 2, 5, 1}, values.data()));
  CHECK(std::isnan(values[0]));
  CHECK(values[1] == 105);
}

TEST_CASE("fields are numbers with either decimal mark, or words for them") {
  CHECK(data::number_in(" 1,5") == 1.5);
  CHECK(data::number_in("+.25") == 0.25);
  CHECK(data::number_in("-2e1") == -20);
  CHECK(data::number_in("TRUE") == 1);
  CHECK(std::isnan(data::number_in("#N/A").value_or(0)));
  for (const char* text : {"1 2", "1,234.5", "+-1", "+", "12 kg"}) CHECK(!data::number_in(text));
}

TEST_CASE("an unusual decimal mark is believed once a number proves it, or it is stated") {
  const auto read = [](const std::vector<std::string>& texts, char mark, bool is_stated) {
    std::vector<data::Builder> columns{{"x", data::Builder::kBytes}};
    std::vector<double> numbers;
    for (const std::string& text : texts) {
      columns[0].add_bytes(text);
      numbers.push_back(static_cast<double>(numbers.size() + 2));
    }
    const auto rows = static_cast<int64_t>(texts.size());
    const auto strings = data::Builder::finish(std::move(columns), rows);
    const auto batch =
        data::TextFields({{"x", 0, true}}, mark, is_stated).convert(strings->array, numbers);
    data::Examples(batch, {0}, 0, rows, 1, {1}).copy<double>({0, rows, 0, 1}, numbers.data());
    return numbers;
  };
  CHECK(read({"1.234", "0.125"}, ',', false) == std::vector<double>{1.234, 0.125});
  CHECK(read({"1,234"}, ',', true) == std::vector<double>{1.234});
  CHECK(test::contains(test::error_of([&] { read({"1,234"}, '.', false); }), "group thousands"));
  CHECK(test::contains(test::error_of([&] { read({"1", "0.5"}, ',', true); }), "Line 3"));
}
