#include "channel/link.h"

#include <algorithm>
#include <cstring>

#include "core/strided.h"

namespace ferry::channel {
namespace {

Shape with_rows(Shape shape, int64_t rows) {
  if (!shape.empty()) shape[0] = std::min(shape[0], rows);
  return shape;
}

Ints column_major_strides(const Shape& shape, int64_t height) {
  Ints strides(shape.size(), 1);
  for (size_t i = 1; i < shape.size(); ++i)
    strides[i] = i == 1 ? height : strides[i - 1] * shape[i - 1];
  return strides;
}

BatchRows leading_rows(const Tensor& tensor, int64_t rows, char* batch) {
  return {batch, tensor.rank() == 0 ? 1 : std::min(tensor.shape()[0], rows), 0};
}

int64_t leading_bytes(const Tensor& tensor, int64_t rows) {
  return element_count(with_rows(tensor.shape(), rows)) * size_of(tensor.dtype());
}

}  // namespace

void BatchRows::copy_to(const Tensor& tensor) const {
  const Shape shape = with_rows(tensor.shape(), height - first);
  const int64_t size = size_of(tensor.dtype());
  gather_strided(batch + first * size, column_major_strides(shape, height), tensor.data(), shape,
                 size);
  // A real row is sure to be valid input, as zeros might not be.
  const int64_t bytes = element_count(shape) * size;
  for (int64_t at = bytes; at < tensor.bytes(); at += bytes / shape[0])
    std::memcpy(tensor.data() + at, tensor.data(), bytes / shape[0]);
}

void BatchRows::copy_from(const Tensor& tensor) const {
  const Shape shape = with_rows(tensor.shape(), height - first);
  const int64_t size = size_of(tensor.dtype());
  StridedCopy(shape, row_major_strides(shape), column_major_strides(shape, height), size)
      .run(tensor.data(), batch + first * size);
}

void Link::wait(double awake) {
  if (channel_.pump()) return;
  if (channel_.is_closed()) throw ParentGone{};
  os::wait_for({channel_.interest()}, -1, awake);
}

Json Link::receive() {
  for (;; wait(kAwakeSeconds)) {
    if (std::optional<Json> message = channel_.take_message()) return std::move(*message);
  }
}

void Link::send(const Json& message) {
  channel_.send(message);
  while (channel_.has_unsent()) wait();
}

void Link::read_rows(const Tensor& tensor, int64_t rows, char* spare) {
  read(spare, leading_bytes(tensor, rows));
  leading_rows(tensor, rows, spare).copy_to(tensor);
}

void Link::read_shared(const Tensor& tensor, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row) read(tensor.data(), tensor.bytes());
}

void Link::write_rows(const Tensor& tensor, int64_t rows, char* spare) {
  leading_rows(tensor, rows, spare).copy_from(tensor);
  write({spare, static_cast<size_t>(leading_bytes(tensor, rows))}, size_of(tensor.dtype()));
}

void Link::read(char* target, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const std::string_view arrived = channel_.readable();
    if (arrived.empty()) {
      wait(bytes < Channel::kSlotBytes ? kAwakeSeconds : 0);
      continue;
    }
    const auto count = static_cast<int64_t>(arrived.copy(target + done, bytes - done));
    channel_.consumed(count);
    done += count;
  }
}

void Link::write(std::string_view bytes, int64_t unit) {
  while (!bytes.empty()) {
    const Room room = channel_.writable(unit);
    if (room.bytes == 0) {
      wait();
      continue;
    }
    const size_t count = bytes.copy(room.data, room.bytes / unit * unit);
    channel_.wrote(static_cast<int64_t>(count));
    bytes.remove_prefix(count);
  }
}

}  // namespace ferry::channel
