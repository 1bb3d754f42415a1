#include "core/strided.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/progress.h"

namespace ferry {
namespace {

using Axis = StridedCopy::Axis;
using Quad = uint32_t __attribute__((vector_size(16)));

// Square tiles keep both sides in cache when a plane is transposed.
constexpr int64_t kTileSide = 16;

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
  const int64_t width = outer.size < 4 ? 16 * kTileSide : kTileSide;
  for (int64_t start = 0; start < inner.size; start += width) {
    const int64_t count = std::min(width, inner.size - start);
    const int64_t across = count / 4 * 4;
    const auto from = [&](int64_t i, int64_t j) {
      return source + (i * outer.from + (start + j) * inner.from) * Size;
    };
    const auto to = [&](int64_t i, int64_t j) {
      return target + (i * outer.to + (start + j) * inner.to) * Size;
    };
    for (int64_t i = 0; i < down; i += 4) {
      for (int64_t j = 0; j < across; j += 4)
        transpose_quads(from(i, j), inner.from * Size, to(i, j), outer.to * Size);
    }
    if (down > 0 && across < count) {
      copy_singly<Size>(from(0, across), to(0, across), {down, outer.from, outer.to},
                        {count - across, inner.from, inner.to});
    }
    if (down < outer.size) {
      copy_singly<Size>(from(down, 0), to(down, 0), {outer.size - down, outer.from, outer.to},
                        {count, inner.from, inner.to});
    }
  }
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
  others_ = merged_axes(shape, from, to);
  inner_ = others_.back();
  others_.pop_back();
  // The plane's other axis is the one along which the source is densest.
  const auto densest = std::min_element(others_.begin(), others_.end(), [](Axis a, Axis b) {
    return std::abs(a.from) < std::abs(b.from);
  });
  outer_ = *densest;
  others_.erase(densest);
  height_ = std::min(outer_.size, inner_.size < kTileSide ? 16 * kTileSide : kTileSide);
  parts_ = ceil_div(outer_.size, height_);
  for (const Axis& axis : others_) parts_ *= axis.size;
}

void StridedCopy::run(const void* source, void* target, int64_t first_part,
                      int64_t last_part) const {
  const auto copy = element_size_ == 8   ? copy_plane<8>
                    : element_size_ == 4 ? copy_plane<4>
                    : element_size_ == 2 ? copy_plane<2>
                                         : copy_plane<1>;
  constexpr int64_t kElementsToABeat = 1 << 20;
  const int64_t bands = ceil_div(outer_.size, height_);
  for (int64_t part = first_part, unreported = 0; part < last_part;) {
    int64_t from = 0;
    int64_t to = 0;
    int64_t plane = part / bands;
    for (auto axis = others_.rbegin(); axis != others_.rend(); plane /= axis->size, ++axis) {
      from += plane % axis->size * axis->from;
      to += plane % axis->size * axis->to;
    }
    for (int64_t i = part % bands * height_; i < outer_.size && part < last_part;
         i += height_, ++part) {
      copy(static_cast<const char*>(source) + (from + i * outer_.from) * element_size_,
           static_cast<char*>(target) + (to + i * outer_.to) * element_size_,
           {std::min(height_, outer_.size - i), outer_.from, outer_.to}, inner_);
      if ((unreported += part_elements()) < kElementsToABeat) continue;
      progress::beat();
      unreported = 0;
    }
  }
}

void gather_strided(const void* source, const Ints& strides, void* target, const Shape& shape,
                    int64_t element_size) {
  StridedCopy(shape, strides, row_major_strides(shape), element_size).run(source, target);
}

}  // namespace ferry
