// Training examples as temporary files hold them: row by row, so that any can be read alone. A
// row's *slot* is its place in the file, from 0. Writing passes over a row whose slot is negative.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/dtype.h"
#include "data/examples.h"

namespace ferry::data {

// Rows of `width` numbers each, which are float32, float64 or int64.
struct Records {
  Records(DType stored, int64_t count, int64_t elements);

  int64_t row_bytes() const { return width * size_of(type); }
  std::string_view row(int64_t index) const {
    return {bytes.data() + index * row_bytes(), static_cast<size_t>(row_bytes())};
  }

  // From that block in column-major order.
  void fill(const Block& block, const char* source);

  DType type;
  int64_t rows;
  int64_t width;
  std::vector<char> bytes;
};

void write_records(const std::string& path, const Records& records, const Ints& slots);
Records read_records(const std::string& path, DType type, int64_t width, const Ints& slots);

// A batch of one column of lists.
std::shared_ptr<Batch> as_batch(Records records);

// Texts and encoded images have no one length. Their bytes are appended to a second file, and their
// records say where.
using Blob = std::optional<std::string_view>;

void write_blobs(const std::string& path, const std::vector<Blob>& blobs, const Ints& slots);

// The blobs lie in `storage`.
std::vector<Blob> read_blobs(const std::string& path, const Ints& slots, std::string& storage);

}  // namespace ferry::data
