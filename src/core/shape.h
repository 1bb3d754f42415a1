// Shapes, and walking over the elements that they describe.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ferry {

using Ints = std::vector<int64_t>;
using Shape = Ints;

// In a declared shape, a size that the model leaves open.
constexpr int64_t kOpenSize = -1;

// Refuses negative sizes, and shapes past the limits on rank and elements.
int64_t element_count(const Shape& shape);

// Product of the sizes on axes [first, last) of a shape that element_count() accepts.
int64_t size_between(const Shape& shape, size_t first, size_t last);

Ints row_major_strides(const Shape& shape);
bool is_fixed(const Shape& shape);

// "3 x 224 x 224", with "?" for an open size.
std::string format_shape(const Shape& shape);

// Moves `index` to the next position of `shape` in row-major order; false after the last.
bool next_index(Ints& index, const Shape& shape);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

}  // namespace ferry
