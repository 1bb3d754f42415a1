#include "cuda/reordering.h"

#include <algorithm>

#include "cuda/cuda_lowering.h"

namespace ferry::cuda {
namespace {

// From a row-major array to one with its axes in the opposite order, whose shape is `sizes`.
void reverse_axes(const Device& device, DType type, Shape sizes, char* source, char* target) {
  sizes.erase(std::remove(sizes.begin(), sizes.end(), 1), sizes.end());
  FerryMap map{};
  map.function = kCopy;
  map.rank = static_cast<int>(sizes.size());
  for (FerryOperand& input : map.inputs) input.type = FERRY_INT64;  // 0, which suits any type
  map.inputs[0].type = map.output.type = plugin_type(type).value();
  map.inputs[0].data = source;
  map.output.data = target;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    map.sizes[axis] = sizes[axis];
    map.inputs[0].strides[axis] = size_between(sizes, 0, axis);
    map.output.strides[axis] = size_between(sizes, axis + 1, sizes.size());
  }
  device.launch(&FerryKernels::map, map);
}

}  // namespace

bool orders_differ(const Shape& shape) {
  return element_count(shape) > 0 &&
         std::count_if(shape.begin(), shape.end(), [](int64_t size) { return size > 1; }) > 1;
}

void to_row_major(const Device& device, const TensorType& type, char* source, char* target) {
  reverse_axes(device, type.dtype, type.shape, source, target);
}

void to_column_major(const Device& device, const TensorType& type, char* source, char* target) {
  reverse_axes(device, type.dtype, {type.shape.rbegin(), type.shape.rend()}, source, target);
}

}  // namespace ferry::cuda
