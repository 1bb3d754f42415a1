// The order in which arrays cross the stream: batch by batch, within a batch array by array, and
// within an array column-major. So R copies only straight runs, and the worker reorders them.
#pragma once

#include <algorithm>
#include <vector>

#include "core/shape.h"

namespace ferry::channel {

// An R array, seen as its first axis by all the others.
struct Extent {
  int64_t rows;
  int64_t columns;
};

inline Extent extent_of(const Shape& shape) {
  element_count(shape);
  return shape.empty() ? Extent{1, 1} : Extent{shape[0], size_between(shape, 1, shape.size())};
}

// Runs of `rows` elements, from the same row of each of `columns` columns.
struct Patch {
  int64_t column;
  int64_t columns;
  int64_t row;
  int64_t rows;
};

class BatchCursor {
 public:
  BatchCursor(std::vector<Extent> extents, int64_t batch)
      : extents_(std::move(extents)), batch_(batch) {
    for (const Extent& extent : extents_)
      end_row_ = std::max(end_row_, extent.columns > 0 ? extent.rows : 0);
    skip_finished();
  }

  bool is_done() const { return first_row_ >= end_row_; }
  size_t array() const { return array_; }

  // Moves on by at most `limit` elements of the current array, calling visit(patch) as it goes.
  // Returns how many that was.
  template <class Visit>
  int64_t advance(int64_t limit, Visit visit) {
    const int64_t height = batch_height();
    const int64_t columns = extents_[array_].columns;
    int64_t column = column_;
    int64_t row = row_;
    int64_t left = limit;
    while (left > 0 && column < columns) {
      const int64_t count = std::min(height - row, left);
      const int64_t runs = count == height ? std::min(left / height, columns - column) : 1;
      visit(Patch{column, runs, first_row_ + row, count});
      left -= runs * count;
      row += count;
      if (row < height) continue;
      row = 0;
      column += runs;
    }
    column_ = column;
    row_ = row;
    skip_finished();
    return limit - left;
  }

 private:
  int64_t batch_height() const { return std::min(batch_, extents_[array_].rows - first_row_); }

  void skip_finished() {
    while (!is_done() && (column_ == extents_[array_].columns || batch_height() <= 0)) {
      column_ = 0;
      if (++array_ < extents_.size()) continue;
      array_ = 0;
      first_row_ += batch_;
    }
  }

  std::vector<Extent> extents_;
  int64_t batch_;
  int64_t end_row_ = 0;
  int64_t first_row_ = 0;
  size_t array_ = 0;
  int64_t column_ = 0;
  int64_t row_ = 0;
};

}  // namespace ferry::channel
