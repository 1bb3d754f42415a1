#include <cmath>

#include "data/csv.h"
#include "data/examples.h"
#include "data/tfrecord.h"
#include "support.h"

using namespace ferry;

namespace {

// A column's numbers, column-major, from a file that comes `step` bytes at a time.
template <class Parser>
std::vector<double> numbers_in(Parser parser, std::string_view bytes, size_t step, int64_t column) {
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

data::CsvParser second_of_two(char delimiter) { return {delimiter, 2, {{"x", 1, true}}, 2}; }

}  // namespace

TEST_CASE("CSV gives the same numbers wherever its chunks are cut") {
  const std::string_view text =
      "\"a;\"\"\r\nb\"\"\" ; 1,5\r\n;\r\n\r\n5\" pipe;\"-2e1\"\rc;TRUE;\nd;+,25";
  for (size_t step = 1; step <= text.size(); ++step) {
    CAPTURE(step);
    CHECK(numbers_in(second_of_two(';'), text, step, 0) == std::vector<double>{1.5, -20, 1, 0.25});
    const std::string error = test::error_of(
        [&] { numbers_in(second_of_two(';'), std::string(text) + "\r\ne;1 2", step, 0); });
    CHECK(test::contains(error, "format: Line 9 has \"1 2\" in column \"x\""));
  }
}

TEST_CASE("an unusual decimal mark is believed once a number proves it") {
  CHECK(numbers_in(second_of_two(';'), "a;1.234\nb;0.125", 99, 0) ==
        std::vector<double>{1.234, 0.125});
  CHECK(test::contains(test::error_of([] { numbers_in(second_of_two('\t'), "a\t1,234", 99, 0); }),
                       "may group thousands"));
}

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
