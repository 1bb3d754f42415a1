#include "data/row_order.h"

#include <utility>

#include "core/error.h"
#include "core/mixing.h"

namespace ferry::data {

RowOrder::RowOrder(Split split, bool is_held, std::optional<int64_t> epoch)
    : split_(split), is_held_(is_held) {
  if (split.held < 0 || split.held >= split.rows || split.rows > INT32_MAX)
    fail(ErrorKind::input, {"The rows cannot be divided so."});
  if (epoch) key_ = mixed(mixed(split.seed, -2), *epoch);
  while (int64_t{1} << (2 * half_bits_) < size()) ++half_bits_;
}

int64_t RowOrder::held_row(int64_t run) const {
  const int64_t start = run * split_.rows / split_.held;
  const int64_t length = (run + 1) * split_.rows / split_.held - start;
  return start + static_cast<int64_t>(mixed(split_.seed, run) % static_cast<uint64_t>(length));
}

// A Feistel network permutes all the numbers of some even count of bits. It is applied again until
// the result is in range (Black and Rogaway, 2002). Its inverse is its rounds in reverse.
int64_t RowOrder::shuffled(int64_t index, bool is_inverse) const {
  constexpr int kRounds = 8;
  if (!key_) return index;
  const int64_t mask = (int64_t{1} << half_bits_) - 1;
  do {
    int64_t left = index >> half_bits_;
    int64_t right = index & mask;
    for (int i = 0; i < kRounds; ++i) {
      const int round = is_inverse ? kRounds - 1 - i : i;
      const auto noise = static_cast<int64_t>(mixed(*key_, right * kRounds + round) >> 1);
      left = std::exchange(right, left ^ (noise & mask));
    }
    index = right << half_bits_ | left;
  } while (index >= size());
  return index;
}

int64_t RowOrder::row_at(int64_t place) const {
  if (place < 0 || place >= size()) fail(ErrorKind::input, {"There is no row at that place."});
  const int64_t rank = shuffled(place, false);
  if (is_held_) return held_row(rank);
  if (split_.held == 0) return rank;
  // Each earlier run has given up one row.
  const int64_t run = ((rank + 1) * split_.held - 1) / size();
  return rank + run + (rank + run >= held_row(run) ? 1 : 0);
}

std::optional<int64_t> RowOrder::place_of(int64_t row) const {
  if (row < 0 || row >= split_.rows) return std::nullopt;
  if (split_.held == 0) return is_held_ ? std::nullopt : std::optional(shuffled(row, true));
  const int64_t run = ((row + 1) * split_.held - 1) / split_.rows;
  const int64_t held = held_row(run);
  if ((row == held) != is_held_) return std::nullopt;
  return shuffled(is_held_ ? run : row - run - (row > held ? 1 : 0), true);
}

}  // namespace ferry::data
