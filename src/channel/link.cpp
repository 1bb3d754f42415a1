#include "channel/link.h"

#include <algorithm>
#include <cstring>

namespace ferry::channel {
namespace {

Ints reversed(Ints values) {
  std::reverse(values.begin(), values.end());
  return values;
}

Shape with_rows(Shape shape, int64_t rows) {
  if (!shape.empty()) shape[0] = std::min(shape[0], rows);
  return shape;
}

}  // namespace

void Link::wait() {
  if (channel_.pump()) return;
  if (channel_.is_closed()) throw ParentGone{};
  os::wait_for({channel_.interest()}, -1);
}

Json Link::receive() {
  for (;; wait()) {
    if (std::optional<Json> message = channel_.take_message()) return std::move(*message);
  }
}

void Link::send(const Json& message) {
  channel_.send(message);
  while (channel_.has_unsent()) wait();
}

void Link::read_rows(const Tensor& tensor, int64_t rows, char* spare) {
  const Shape shape = with_rows(tensor.shape(), rows);
  const int64_t size = size_of(tensor.dtype());
  const int64_t bytes = element_count(shape) * size;
  for (int64_t done = 0; done < bytes;) {
    const std::string_view arrived = channel_.readable();
    if (arrived.empty()) {
      wait();
      continue;
    }
    const auto count = static_cast<int64_t>(arrived.copy(spare + done, bytes - done));
    channel_.consumed(count);
    done += count;
  }
  gather_strided(spare, reversed(row_major_strides(reversed(shape))), tensor.data(), shape, size);
  // A real row is sure to be valid input, as zeros might not be.
  for (int64_t at = bytes; at < tensor.bytes(); at += bytes / rows)
    std::memcpy(tensor.data() + at, tensor.data(), bytes / rows);
}

void Link::write_rows(const Tensor& tensor, int64_t rows, char* spare) {
  const Shape shape = with_rows(tensor.shape(), rows);
  const int64_t size = size_of(tensor.dtype());
  const int64_t bytes = element_count(shape) * size;
  gather_strided(tensor.data(), reversed(row_major_strides(shape)), spare, reversed(shape), size);
  write({spare, static_cast<size_t>(bytes)}, size);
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
