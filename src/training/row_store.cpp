#include "training/row_store.h"

#include <algorithm>
#include <cstring>

#include "core/progress.h"
#include "os/scratch.h"

namespace ferry::training {

char* RowStore::address_of(int64_t row) const {
  return blocks_[row / block_rows_].get() + row % block_rows_ * row_bytes_;
}

void RowStore::make_room(int64_t headroom) {
  const int64_t bytes = block_rows_ * row_bytes_;
  if (bytes > std::min(most_bytes_ - rows_in_memory_ * row_bytes_, machine_.spare() - headroom)) {
    file_ = os::open_scratch_file(path_);
    return;
  }
  machine_.hold(bytes, "Keeping the rows");
  blocks_.push_back(os::allocate_pages(bytes));
  rows_in_memory_ += block_rows_;
}

void RowStore::append(const Rows& rows, int64_t headroom) {
  constexpr int64_t kBlockBytes = 4 << 20;
  const int64_t count = count_of(rows);
  row_bytes_ = bytes_of_row(examples_of(rows));
  block_rows_ = std::max<int64_t>(kBlockBytes / std::max<int64_t>(row_bytes_, 1), 1);
  for (int64_t row = 0; row < count; ++row, ++size_, progress::beat()) {
    if (size_ == rows_in_memory_ && !file_) make_room(headroom);
    int64_t offset = 0;
    for (const Tensor& tensor : rows) {
      const int64_t bytes = tensor.bytes() / count;
      const std::string_view piece(tensor.data() + row * bytes, bytes);
      if (file_) {
        file_.write_at((size_ - rows_in_memory_) * row_bytes_ + offset, piece);
      } else {
        std::memcpy(address_of(size_) + offset, piece.data(), bytes);
      }
      offset += bytes;
    }
  }
}

void RowStore::gather(const int64_t* numbers, const Rows& rows) const {
  const int64_t count = count_of(rows);
  if (std::any_of(numbers, numbers + count, [&](int64_t row) { return row < 0 || row >= size_; }))
    fail(ErrorKind::crash, {"A row was asked for that was never kept."});
  machine_.pool().run_ranges(count, row_bytes_ / 2, [&](int64_t first, int64_t last) {
    int64_t offset = 0;
    for (const Tensor& tensor : rows) {
      const int64_t bytes = tensor.bytes() / count;
      for (int64_t i = first; i < last; ++i) {
        char* target = tensor.data() + i * bytes;
        if (numbers[i] < rows_in_memory_) {
          std::memcpy(target, address_of(numbers[i]) + offset, bytes);
        } else {
          file_.read_at((numbers[i] - rows_in_memory_) * row_bytes_ + offset, target, bytes);
        }
      }
      offset += bytes;
    }
  });
}

}  // namespace ferry::training
