#include "core/strided.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <tuple>
#include <utility>

#include "core/limits.h"
#include "core/order.h"
#include "core/progress.h"

namespace ferry {
namespace {

using Axis = StridedCopy::Axis;
using Quad = uint32_t __attribute__((vector_size(16)));

constexpr int64_t kLine = 16;  // 4-byte elements in a cache line
constexpr int64_t kPartElements = 1024;

// Four runs of four 4-byte elements.
inline void transpose_quads(const char* source, const int64_t* from, char* target,
                            const std::array<int64_t, 4>& to) {
  const auto read = [=](int64_t i) {
    Quad quad;
    std::memcpy(&quad, source + from[i] * 4, sizeof quad);
    return quad;
  };
  const auto write = [=](int64_t i, Quad quad) {
    std::memcpy(target + to[i] * 4, &quad, sizeof quad);
  };
#ifdef __clang__
  const auto low = [](Quad a, Quad b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
  const auto high = [](Quad a, Quad b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); };
#else
  const auto low = [](Quad a, Quad b) { return __builtin_shuffle(a, b, Quad{0, 4, 1, 5}); };
  const auto high = [](Quad a, Quad b) { return __builtin_shuffle(a, b, Quad{2, 6, 3, 7}); };
#endif
  const Quad a = read(0), b = read(1), c = read(2), d = read(3);
  write(0, low(low(a, c), low(b, d)));
  write(1, high(low(a, c), low(b, d)));
  write(2, low(high(a, c), high(b, d)));
  write(3, high(high(a, c), high(b, d)));
}

// At least four rows and columns. A last quad that is short overlaps the one before it.
void transpose_plane(const char* source, const int64_t* from, int64_t columns, char* target,
                     const int64_t* to, int64_t rows) {
  for (int64_t next_row = 0; next_row < rows; next_row += 4) {
    const int64_t i = std::min(next_row, rows - 4);
    const std::array<int64_t, 4> lines{to[i], to[i + 1], to[i + 2], to[i + 3]};
    for (int64_t next_column = 0; next_column < columns; next_column += 4) {
      const int64_t j = std::min(next_column, columns - 4);
      transpose_quads(source + i * 4, from + j, target + j * 4, lines);
    }
  }
}

void transpose_singly(const char* source, const int64_t* from, int64_t columns, char* target,
                      const int64_t* to, int64_t rows) {
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j)
      std::memcpy(target + (to[i] + j) * 4, source + (from[j] + i) * 4, 4);
  }
}

template <int64_t Size>
void copy_singly(const char* source, char* target, Axis outer, Axis inner) {
  // A short loop costs more to enter than to run.
  if (inner.size < 4) std::swap(inner, outer);
  for (int64_t i = 0; i < outer.size; ++i) {
    const char* from = source + i * outer.from * Size;
    char* to = target + i * outer.to * Size;
#pragma GCC unroll 4
    for (int64_t j = 0; j < inner.size; ++j, from += inner.from * Size, to += inner.to * Size)
      std::memcpy(to, from, Size);
  }
}

template <int64_t Size>
void copy_plane(const char* source, char* target, Axis outer, Axis inner) {
  if (inner.from == 1 && inner.to == 1) {
    for (int64_t i = 0; i < outer.size; ++i)
      std::memcpy(target + i * outer.to * Size, source + i * outer.from * Size, inner.size * Size);
    return;
  }
  copy_singly<Size>(source, target, outer, inner);
}

// Elements that have no gaps between them on one side of a copy, and where they lie on the other.
struct Stretch {
  Axis axis;        // the last that it takes in, of which a part has `positions`
  Ints offsets{0};  // of a part's elements
  int64_t unit = 1;
  int64_t positions = 1;
};

// Starts along `first`, and takes from `rest` the axes that continue it, until it fills a line.
// A part has about `wanted` of its elements.
Stretch stretch_from(Axis first, std::vector<Axis>& rest, int64_t Axis::*along,
                     int64_t Axis::*across, int64_t wanted) {
  Stretch stretch{first};
  const auto repeat = [&](int64_t times) {
    for (int64_t i = stretch.unit; i < stretch.unit * times; ++i)
      stretch.offsets.push_back(stretch.offsets[i - stretch.unit] + stretch.axis.*across);
  };
  for (int64_t length = first.size; length < kLine; length *= stretch.axis.size) {
    const auto next =
        std::find_if(rest.begin(), rest.end(), [&](Axis axis) { return axis.*along == length; });
    if (next == rest.end()) break;
    repeat(stretch.axis.size);
    stretch.unit = length;
    stretch.axis = *next;
    rest.erase(next);
  }
  stretch.positions = std::min(
      stretch.axis.size, round_up(ceil_div(wanted, stretch.unit), stretch.unit % 4 == 0 ? 1 : 4));
  repeat(stretch.positions);
  return stretch;
}

// In the target's order, without axes of size 1, and with neighbours merged where both sides allow.
std::vector<Axis> merged_axes(const Shape& shape, const Ints& from, const Ints& to) {
  std::vector<Axis> all;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != 1) all.push_back({shape[i], from[i], to[i]});
  }
  std::sort(all.begin(), all.end(), [](Axis a, Axis b) { return a.to > b.to; });
  std::vector<Axis> axes;
  for (const Axis& axis : all) {
    if (!axes.empty() && axes.back().from == axis.from * axis.size &&
        axes.back().to == axis.to * axis.size) {
      axes.back() = {axes.back().size * axis.size, axis.from, axis.to};
    } else {
      axes.push_back(axis);
    }
  }
  while (axes.size() < 2) axes.insert(axes.begin(), Axis{});
  return axes;
}

}  // namespace

bool StridedCopy::choose_transposition() {
  std::vector<Axis> rest = steps_;
  const auto dense =
      std::find_if(rest.begin(), rest.end(), [](Axis axis) { return axis.from == 1; });
  if (element_size_ != 4 || inner_.to != 1 || inner_.from == 1 || dense == rest.end()) return false;
  const Axis first = *dense;
  rest.erase(dense);
  Stretch across = stretch_from(inner_, rest, &Axis::to, &Axis::from, kLine);
  Stretch down = stretch_from(first, rest, &Axis::from, &Axis::to, kPartElements / kLine);
  if (across.offsets.size() < 4 || down.offsets.size() < 4) return false;
  steps_ = std::move(rest);
  std::tie(inner_, width_, inner_unit_) = std::tie(across.axis, across.positions, across.unit);
  std::tie(outer_, height_, outer_unit_) = std::tie(down.axis, down.positions, down.unit);
  source_offsets_ = std::move(across.offsets);
  target_offsets_ = std::move(down.offsets);
  return true;
}

void StridedCopy::choose_plane() {
  // The plane's other axis is the source's densest, unless that is too short to be worth a loop.
  const auto densest = std::min_element(steps_.begin(), steps_.end(), [](Axis a, Axis b) {
    return std::pair{a.size < 4, std::abs(a.from)} < std::pair{b.size < 4, std::abs(b.from)};
  });
  std::iter_swap(densest, steps_.end() - 1);
  outer_ = steps_.back();
  steps_.pop_back();
  // Elements that lie far apart are read in a few streams side by side.
  width_ = std::min(inner_.size, std::abs(inner_.from) > kLine ? kLine : kPartElements);
  height_ = std::min(outer_.size, round_up(kPartElements / width_, 4));
}

StridedCopy::StridedCopy(const Shape& shape, const Ints& from, const Ints& to, int64_t element_size)
    : element_size_(element_size) {
  if (element_count(shape) == 0) return;
  steps_ = merged_axes(shape, from, to);
  inner_ = steps_.back();
  steps_.pop_back();
  if (!choose_transposition()) choose_plane();
  // Each part lies near the last, on one side at least.
  const auto reach = [](Axis axis) { return std::min(std::abs(axis.from), axis.to); };
  steps_.push_back({ceil_div(outer_.size, height_), outer_.from * height_, outer_.to * height_});
  steps_.push_back({ceil_div(inner_.size, width_), inner_.from * width_, inner_.to * width_});
  Order order = row_major(steps_.size());
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return reach(steps_[a]) < reach(steps_[b]); });
  const std::vector<Axis> unsorted = steps_;
  parts_ = 1;
  for (size_t i = 0; i < order.size(); ++i) {
    steps_[i] = unsorted[order[i]];
    parts_ *= steps_[i].size;
    if (order[i] + 2 == order.size()) down_ = i;
    if (order[i] + 1 == order.size()) across_ = i;
  }
}

void StridedCopy::run(const void* source, void* target, int64_t first_part,
                      int64_t last_part) const {
  const auto copy = element_size_ == 8   ? copy_plane<8>
                    : element_size_ == 4 ? copy_plane<4>
                    : element_size_ == 2 ? copy_plane<2>
                                         : copy_plane<1>;
  if (first_part >= last_part) return;
  std::array<int64_t, limits::kRank + 1> index{};
  int64_t from = 0;
  int64_t to = 0;
  int64_t rest = first_part;
  for (size_t i = 0; i < steps_.size(); rest /= steps_[i++].size) {
    index[i] = rest % steps_[i].size;
    from += index[i] * steps_[i].from;
    to += index[i] * steps_[i].to;
  }
  for (int64_t part = first_part; part < last_part; ++part) {
    const char* read = static_cast<const char*>(source) + from * element_size_;
    char* written = static_cast<char*>(target) + to * element_size_;
    const int64_t height = std::min(height_, outer_.size - index[down_] * height_);
    const int64_t width = std::min(width_, inner_.size - index[across_] * width_);
    if (source_offsets_.empty()) {
      copy(read, written, {height, outer_.from, outer_.to}, {width, inner_.from, inner_.to});
    } else {
      const int64_t columns = width * inner_unit_;
      const int64_t rows = height * outer_unit_;
      (columns < 4 || rows < 4 ? transpose_singly : transpose_plane)(
          read, source_offsets_.data(), columns, written, target_offsets_.data(), rows);
    }
    for (size_t i = 0; i < steps_.size(); ++i) {
      const int64_t moves = ++index[i] < steps_[i].size ? 1 : 1 - std::exchange(index[i], 0);
      from += moves * steps_[i].from;
      to += moves * steps_[i].to;
      if (moves == 1) break;
    }
    constexpr int64_t kPartsToABeat = 4096;
    if (part % kPartsToABeat == kPartsToABeat - 1) progress::beat();
  }
}

void gather_strided(const void* source, const Ints& strides, void* target, const Shape& shape,
                    int64_t element_size) {
  StridedCopy(shape, strides, row_major_strides(shape), element_size).run(source, target);
}

}  // namespace ferry
