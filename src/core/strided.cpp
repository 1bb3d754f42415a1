#include "core/strided.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/limits.h"
#include "core/order.h"
#include "core/progress.h"

namespace ferry {
namespace {

using Axis = StridedCopy::Axis;
using Quad = uint32_t __attribute__((vector_size(16)));

// Four runs of four 4-byte elements. Here the strides count bytes.
inline void transpose_quads(const char* source, int64_t from, char* target, int64_t to) {
  const auto read = [=](int64_t i) {
    Quad quad;
    std::memcpy(&quad, source + i * from, sizeof quad);
    return quad;
  };
  const auto write = [=](int64_t i, Quad quad) {
    std::memcpy(target + i * to, &quad, sizeof quad);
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
  const bool has_quads = Size == 4 && outer.from == 1 && inner.to == 1 && inner.size >= 4;
  const int64_t down = has_quads ? outer.size / 4 * 4 : 0;
  const int64_t across = inner.size / 4 * 4;
  const auto from = [&](int64_t i, int64_t j) {
    return source + (i * outer.from + j * inner.from) * Size;
  };
  const auto to = [&](int64_t i, int64_t j) {
    return target + (i * outer.to + j * inner.to) * Size;
  };
  for (int64_t i = 0; i < down; i += 4) {
    for (int64_t j = 0; j < across; j += 4)
      transpose_quads(from(i, j), inner.from * Size, to(i, j), outer.to * Size);
  }
  if (down > 0 && across < inner.size) {
    copy_singly<Size>(from(0, across), to(0, across), {down, outer.from, outer.to},
                      {inner.size - across, inner.from, inner.to});
  }
  if (down < outer.size)
    copy_singly<Size>(from(down, 0), to(down, 0), {outer.size - down, outer.from, outer.to}, inner);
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

StridedCopy::StridedCopy(const Shape& shape, const Ints& from, const Ints& to, int64_t element_size)
    : element_size_(element_size) {
  if (element_count(shape) == 0) return;
  steps_ = merged_axes(shape, from, to);
  inner_ = steps_.back();
  steps_.pop_back();
  const auto is_denser = [](Axis a, Axis b) { return std::abs(a.from) < std::abs(b.from); };
  // The plane's other axis is the source's densest, unless that is too short to be worth a loop.
  const auto densest = std::min_element(steps_.begin(), steps_.end(), [](Axis a, Axis b) {
    return std::pair{a.size < 4, std::abs(a.from)} < std::pair{b.size < 4, std::abs(b.from)};
  });
  std::iter_swap(densest, steps_.end() - 1);
  outer_ = steps_.back();
  steps_.pop_back();
  // A transposition reads a few streams side by side, and writes whole cache lines.
  constexpr int64_t kStreams = 16;
  constexpr int64_t kPartElements = 1024;
  const bool transposes = std::abs(inner_.from) > kStreams;
  width_ = std::min(inner_.size, transposes ? kStreams : kPartElements);
  height_ = std::min(outer_.size, round_up(kPartElements / width_, 4));
  steps_.push_back({ceil_div(outer_.size, height_), outer_.from * height_, outer_.to * height_});
  steps_.push_back({ceil_div(inner_.size, width_), inner_.from * width_, inner_.to * width_});
  Order order = row_major(steps_.size());
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return is_denser(steps_[a], steps_[b]); });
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
    copy(static_cast<const char*>(source) + from * element_size_,
         static_cast<char*>(target) + to * element_size_,
         {std::min(height_, outer_.size - index[down_] * height_), outer_.from, outer_.to},
         {std::min(width_, inner_.size - index[across_] * width_), inner_.from, inner_.to});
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
