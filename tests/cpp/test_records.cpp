#include <cstring>

#include "data/image_moves.h"
#include "os/scratch.h"
#include "support.h"

using namespace ferry;

namespace {

// Row r has the numbers 100 r, 100 r + 1, and so on.
data::Records counting_records(int64_t rows, int64_t width) {
  std::vector<float> by_column;
  for (int64_t element = 0; element < width; ++element)
    for (int64_t row = 0; row < rows; ++row)
      by_column.push_back(static_cast<float>(100 * row + element));
  data::Records records(DType::f32, rows, width);
  records.fill({0, rows, 0, width}, reinterpret_cast<const char*>(by_column.data()));
  return records;
}

std::vector<float> floats_of_row(const data::Records& records, int64_t row) {
  std::vector<float> values(records.width);
  std::memcpy(values.data(), records.row(row).data(), records.row_bytes());
  return values;
}

}  // namespace

TEST_CASE("records come back from any slots, of a small file or a large one") {
  const test::ScratchFolder folder;
  CHECK(os::free_disk_bytes(folder.path()) > 0);
  for (const int64_t width : {3, 5000}) {
    const std::string path = cat({folder.path(), "/", width});
    data::write_records(path, counting_records(5, width), {2, 3, -1, 1, 0});
    const data::Records read = data::read_records(path, DType::f32, width, {3, 0, 1});
    CHECK(floats_of_row(read, 0).front() == 100);
    CHECK(floats_of_row(read, 1).back() == static_cast<float>(400 + width - 1));
    CHECK(floats_of_row(read, 2)[1] == 301);
    CHECK(test::error_of([&] {
            data::read_records(path, DType::f32, width, {4});
          }).find("cut short") != std::string::npos);
  }
}

TEST_CASE("blobs keep their bytes, and an empty one is not an absent one") {
  const test::ScratchFolder folder;
  const std::string path = folder.path() + "/blobs";
  const std::string_view with_zero("a\0b", 3);
  data::write_blobs(path, {"", "passed over", std::nullopt}, {1, -1, 2});
  data::write_blobs(path, {with_zero}, {0});
  std::string storage;
  CHECK(data::read_blobs(path, {2, 0, 1}, storage) ==
        std::vector<data::Blob>{std::nullopt, with_zero, ""});
  CHECK(storage == with_zero);
}

TEST_CASE("a moved image of any size has only its own pixels, each in its channel") {
  for (const int64_t height : {1, 2, 9}) {
    for (const int64_t width : {1, 3}) {
      data::Records images = counting_records(8, 3 * height * width);
      data::move_images(images, {3, height, width}, {true, true, 1, 1}, {0, 1, 2, 3, 4, 5, 6, 7});
      for (int64_t row = 0; row < images.rows; ++row) {
        const std::vector<float> values = floats_of_row(images, row);
        for (int64_t i = 0; i < images.width; ++i) {
          const int64_t source = static_cast<int64_t>(values[i]) - 100 * row;
          REQUIRE((source >= 0 && source < images.width && source % 3 == i % 3));
        }
      }
    }
  }
}
