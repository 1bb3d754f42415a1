#include "training/rows.h"

#include <cstring>
#include <utility>

namespace ferry::training {
namespace {

int64_t row_bytes_in(const Tensor& tensor) {
  return size_between(tensor.shape(), 1, tensor.shape().size()) * size_of(tensor.dtype());
}

}  // namespace

Rows make_rows(const std::vector<TensorType>& examples, int64_t count) {
  Rows rows;
  for (TensorType type : examples) {
    type.shape.insert(type.shape.begin(), count);
    rows.emplace_back(type.dtype, type.shape);
  }
  return rows;
}

std::vector<TensorType> examples_of(const Rows& rows) {
  std::vector<TensorType> examples;
  for (const Tensor& tensor : rows)
    examples.push_back({tensor.dtype(), {tensor.shape().begin() + 1, tensor.shape().end()}});
  return examples;
}

int64_t bytes_of_row(const std::vector<TensorType>& examples) {
  int64_t bytes = 0;
  for (const TensorType& type : examples) bytes += element_count(type.shape) * size_of(type.dtype);
  return bytes;
}

Tensor some_rows(const Tensor& tensor, int64_t first, int64_t count) {
  if (count == tensor.shape()[0]) return tensor;
  Shape shape = tensor.shape();
  shape[0] = count;
  return Tensor::view(tensor.dtype(), std::move(shape),
                      tensor.data() + first * row_bytes_in(tensor),
                      std::make_shared<Tensor>(tensor));
}

Rows some_rows(const Rows& rows, int64_t first, int64_t count) {
  Rows some;
  some.reserve(rows.size());
  for (const Tensor& tensor : rows) some.push_back(some_rows(tensor, first, count));
  return some;
}

Tensor padded_to(const Tensor& tensor, int64_t height) {
  Shape shape = tensor.shape();
  const int64_t count = std::exchange(shape[0], height);
  if (count == height) return tensor;
  const Tensor padded(tensor.dtype(), shape);
  for (int64_t row = 0; row < height; ++row) copy_row(tensor, row % count, padded, row);
  return padded;
}

void copy_row(const Tensor& source, int64_t from, const Tensor& target, int64_t to) {
  const int64_t bytes = row_bytes_in(source);
  std::memcpy(target.data() + to * bytes, source.data() + from * bytes, bytes);
}

}  // namespace ferry::training
