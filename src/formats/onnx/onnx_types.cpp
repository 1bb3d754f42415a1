#include "formats/onnx/onnx_types.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/limits.h"
#include "core/protobuf.h"
#include "formats/onnx/fields.h"

namespace ferry::formats::onnx {
namespace {

Shape read_shape(std::string_view message) {
  Shape shape;
  for (protobuf::Message fields(message); fields.next() && shape.size() <= limits::kRank;) {
    if (fields.field().number() != kDim) continue;
    shape.push_back(
        std::max(integer_of(fields.field().bytes(), kDimValue).value_or(kOpenSize), kOpenSize));
  }
  return shape;
}

// True if the type is such a container, and it then becomes the type within.
bool unwrap_type(std::string_view& type, uint64_t container) {
  const std::string_view inner =
      protobuf::bytes_of(protobuf::bytes_of(type, container), kInnerType);
  if (!inner.empty()) type = inner;
  return !inner.empty();
}

// Indices are either these positions, or a row of coordinates for each value.
Ints sparse_positions(const Tensor& indices, int64_t count, const Shape& shape) {
  const Shape extents = indices.rank() == 2 ? shape : Shape{element_count(shape)};
  const Ints numbers = indices.to_ints();
  bool is_sound = indices.count() == count * static_cast<int64_t>(extents.size());
  Ints positions(count, 0);
  for (size_t i = 0; i < numbers.size() && is_sound; ++i) {
    const int64_t extent = extents[i % extents.size()];
    int64_t& position = positions[i / extents.size()];
    is_sound = numbers[i] >= 0 && numbers[i] < extent;
    if (is_sound) position = position * extent + numbers[i];
  }
  if (!is_sound) fail(ErrorKind::format, {"A sparse tensor's indices do not suit its shape."});
  return positions;
}

}  // namespace

std::optional<int64_t> integer_of(std::string_view message, uint64_t number) {
  std::optional<int64_t> found;
  for (protobuf::Message fields(message); fields.next();) {
    if (fields.field().number() == number) found = fields.field().integer();
  }
  return found;
}

void read_type(std::string_view message, Port& port) {
  const bool is_optional = unwrap_type(message, kOptionalType);
  const bool is_sequence = unwrap_type(message, kSequenceType);
  const std::string_view tensor_type = protobuf::bytes_of(message, kTensorType);
  if (!message.empty() && tensor_type.empty())
    fail(ErrorKind::unsupported, {"inputs or outputs that are not tensors or sequences of them"});
  port.is_optional = is_optional;
  port.is_sequence = is_sequence;
  for (protobuf::Message fields(tensor_type); fields.next();) {
    if (fields.field().number() == kShape) port.shape = read_shape(fields.field().bytes());
  }
  if (const int64_t code = integer_of(tensor_type, kElementType).value_or(0); code != 0)
    port.dtype = element_type(code);
}

std::pair<std::string, Tensor> read_sparse(std::string_view message, TensorReader& tensors,
                                           int64_t& elements_left) {
  Shape shape;
  for (protobuf::Message fields(message); fields.next();) {
    if (fields.field().number() == kSparseDims) fields.field().append_integers(shape);
  }
  elements_left -= element_count(shape);
  if (elements_left < 0) {
    fail(ErrorKind::format,
         {"Its sparse tensors are past the limit of ", kMostSparseElements, " elements."});
  }
  const auto [name, given] = tensors.read(protobuf::bytes_of(message, kSparseValues));
  const Tensor values = given.converted(unpacked_type(given.dtype()));
  const Tensor dense(values.dtype(), shape);
  std::memset(dense.data(), 0, dense.bytes());
  if (values.count() > 0) {
    const Tensor indices = tensors.read(protobuf::bytes_of(message, kSparseIndices)).second;
    const int64_t size = size_of(values.dtype());
    const char* next = values.data();
    for (const int64_t position : sparse_positions(indices, values.count(), shape))
      std::memcpy(dense.data() + position * size, std::exchange(next, next + size), size);
  }
  return {name, dense.converted(given.dtype())};
}

}  // namespace ferry::formats::onnx
