// The order in which an epoch takes a data set's rows. It is worked out and never stored, so it
// takes no memory, starts anywhere, and is the same on every system.
#pragma once

#include <cstdint>
#include <optional>

namespace ferry::data {

// The rows fall into `held` runs of equal length, and one row of each is held out, at random. So
// the held rows have a sorted file's classes in proportion.
struct Split {
  int64_t rows = 0;  // fewer than 2^31
  int64_t held = 0;  // fewer than `rows`
  uint64_t seed = 0;
};

// Rows, and places in the order, count from 0.
class RowOrder {
 public:
  // Of the rows that are held out, or of the others. With an `epoch`, they are shuffled.
  RowOrder(Split split, bool is_held, std::optional<int64_t> epoch);

  int64_t size() const { return is_held_ ? split_.held : split_.rows - split_.held; }
  int64_t row_at(int64_t place) const;

  // Nothing for a row of the other part.
  std::optional<int64_t> place_of(int64_t row) const;

 private:
  int64_t held_row(int64_t run) const;
  int64_t shuffled(int64_t index, bool is_inverse) const;

  Split split_;
  bool is_held_;
  std::optional<uint64_t> key_;
  int half_bits_ = 4;  // fewer would make some small permutations likelier than others
};

}  // namespace ferry::data
