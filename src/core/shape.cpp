#include "core/shape.h"

#include <algorithm>

#include "core/error.h"
#include "core/limits.h"

namespace ferry {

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

}  // namespace ferry
