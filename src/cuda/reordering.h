// Between R's order of elements and the engine's, in a GPU's memory.
#pragma once

#include "cuda/device.h"

namespace ferry::cuda {

// Whether column-major and row-major put the elements of this shape in different places.
bool orders_differ(const Shape& shape);

// Each is one launch.
void to_row_major(const Device& device, const TensorType& type, char* source, char* target);
void to_column_major(const Device& device, const TensorType& type, char* source, char* target);

}  // namespace ferry::cuda
