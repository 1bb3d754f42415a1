// The order in which an array's axes lie in memory. Strides count elements.
#pragma once

#include <optional>

#include "core/shape.h"

namespace ferry {

// Axes from the outermost in memory to the innermost.
using Order = std::vector<size_t>;

Order row_major(size_t rank);
Order channels_last(size_t rank);
Order order_of(const Shape& shape, const Ints& strides);

Ints dense_strides(const Shape& shape, const Order& order);
bool is_dense_in(const Shape& shape, const Ints& strides, const Order& order);

// The strides that read the same elements as `target`. Nothing if they would have to move.
std::optional<Ints> reshaped_strides(const Shape& shape, const Ints& strides, const Shape& target);

}  // namespace ferry
