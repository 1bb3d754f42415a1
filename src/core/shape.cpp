#include "core/shape.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/error.h"
#include "core/limits.h"
#include "core/progress.h"

namespace ferry {
namespace {

struct CopyAxis {
  int64_t size = 1;
  int64_t from = 0;  // strides, in elements
  int64_t to = 0;
};

// Square tiles keep both sides in cache when the plane is a transposition.
template <size_t Size>
void copy_plane(const char* source, char* target, CopyAxis outer, CopyAxis inner) {
  constexpr int64_t kTile = 16;
  constexpr auto kSize = static_cast<int64_t>(Size);
  for (int64_t i0 = 0; i0 < outer.size; i0 += kTile) {
    const int64_t i1 = std::min(i0 + kTile, outer.size);
    for (int64_t j0 = 0; j0 < inner.size; j0 += kTile) {
      const int64_t count = std::min(kTile, inner.size - j0);
      for (int64_t i = i0; i < i1; ++i) {
        const char* from = source + (i * outer.from + j0 * inner.from) * kSize;
        char* to = target + (i * outer.to + j0) * kSize;
        for (int64_t j = 0; j < count; ++j) {
          std::memcpy(to + j * kSize, from + j * inner.from * kSize, Size);
        }
      }
    }
  }
}

// Drops axes of size 1, and merges neighbours that are contiguous in the source.
std::vector<CopyAxis> merged_axes(const Shape& shape, const Ints& strides) {
  const Ints dense = row_major_strides(shape);
  std::vector<CopyAxis> axes;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    if (!axes.empty() && axes.back().from == strides[i] * shape[i]) {
      axes.back() = {axes.back().size * shape[i], strides[i], dense[i]};
    } else {
      axes.push_back({shape[i], strides[i], dense[i]});
    }
  }
  while (axes.size() < 2) axes.insert(axes.begin(), CopyAxis{});
  return axes;
}

}  // namespace

int64_t element_count(const Shape& shape) {
  if (static_cast<int64_t>(shape.size()) > limits::kRank) {
    fail(ErrorKind::format,
         {"A tensor has ", shape.size(), " axes; the limit is ", limits::kRank, "."});
  }
  // Zeros are left out, so that the strides of an empty tensor cannot overflow either.
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail(ErrorKind::format, {"A tensor has the negative size ", size, "."});
    if (size > limits::kElements / product) {
      fail(ErrorKind::format, {"A tensor of shape ", format_shape(shape), " is past the limit of ",
                               limits::kElements, " elements."});
    }
    empty = empty || size == 0;
    product *= std::max<int64_t>(size, 1);
  }
  return empty ? 0 : product;
}

int64_t size_between(const Shape& shape, size_t first, size_t last) {
  int64_t product = 1;
  for (size_t i = first; i < last; ++i) product *= shape[i];
  return product;
}

Ints row_major_strides(const Shape& shape) {
  Ints strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

bool is_fixed(const Shape& shape) {
  return std::find(shape.begin(), shape.end(), kOpenSize) == shape.end();
}

std::string format_shape(const Shape& shape) {
  if (shape.empty()) return "scalar";
  std::string text;
  for (const int64_t size : shape) {
    if (!text.empty()) text += " x ";
    text += size == kOpenSize ? "?" : std::to_string(size);
  }
  return text;
}

bool next_index(Ints& index, const Shape& shape) {
  for (size_t i = index.size(); i-- > 0;) {
    if (++index[i] < shape[i]) return true;
    index[i] = 0;
  }
  return false;
}

void gather_strided(const void* source, const Ints& strides, void* target, const Shape& shape,
                    int64_t element_size) {
  if (element_count(shape) == 0) return;
  std::vector<CopyAxis> axes = merged_axes(shape, strides);
  const CopyAxis inner = axes.back();
  axes.pop_back();
  // The plane's other axis is the one along which the source is densest.
  size_t densest = 0;
  for (size_t i = 1; i < axes.size(); ++i) {
    if (std::abs(axes[i].from) < std::abs(axes[densest].from)) densest = i;
  }
  const CopyAxis outer = std::exchange(axes.at(densest), CopyAxis{});

  const auto copy = element_size == 8   ? copy_plane<8>
                    : element_size == 4 ? copy_plane<4>
                    : element_size == 2 ? copy_plane<2>
                                        : copy_plane<1>;
  Shape sizes;
  for (const CopyAxis& axis : axes) sizes.push_back(axis.size);
  Ints index(axes.size(), 0);
  do {
    const auto* from = static_cast<const char*>(source);
    auto* to = static_cast<char*>(target);
    for (size_t i = 0; i < axes.size(); ++i) {
      from += index[i] * axes[i].from * element_size;
      to += index[i] * axes[i].to * element_size;
    }
    if (inner.from == 1) {
      for (int64_t i = 0; i < outer.size; ++i) {
        std::memcpy(to + i * outer.to * element_size, from + i * outer.from * element_size,
                    inner.size * element_size);
      }
    } else {
      copy(from, to, outer, inner);
    }
    progress::beat();
  } while (next_index(index, sizes));
}

}  // namespace ferry
