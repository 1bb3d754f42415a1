#include "channel/link.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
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

int64_t leading_count(const Tensor& tensor, int64_t rows) {
  return element_count(with_rows(tensor.shape(), rows));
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
  strings_ = {};
  for (;; wait(kAwakeSeconds)) {
    if (std::optional<Json> message = channel_.take_message()) return std::move(*message);
  }
}

void Link::send(const Json& message) {
  channel_.send(message);
  while (channel_.has_unsent()) wait();
}

void Link::read_rows(const Tensor& tensor, int64_t rows, char* spare) {
  read(tensor.dtype(), spare, leading_count(tensor, rows));
  leading_rows(tensor, rows, spare).copy_to(tensor);
}

void Link::read_shared(const Tensor& tensor, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row) read(tensor.dtype(), tensor.data(), tensor.count());
}

void Link::write_rows(const Tensor& tensor, int64_t rows, char* spare) {
  leading_rows(tensor, rows, spare).copy_from(tensor);
  write(tensor.dtype(), spare, leading_count(tensor, rows));
}

template <class Visit>
void Link::for_each_arrival(DType crossing, int64_t count, Visit visit) {
  const int64_t unit = size_of(crossing);
  for (int64_t done = 0; done < count;) {
    const std::string_view arrived = channel_.readable();
    if (arrived.empty()) {
      wait(count * unit < Channel::kSlotBytes ? kAwakeSeconds : 0);
      continue;
    }
    const int64_t some = std::min(static_cast<int64_t>(arrived.size()) / unit, count - done);
    if (some == 0) fail(ErrorKind::crash, {"The stream was cut inside a number."});
    visit(arrived.data(), done, some);
    channel_.consumed(some * unit);
    done += some;
  }
}

template <class Visit>
void Link::for_each_room(DType crossing, int64_t count, Visit visit) {
  const int64_t unit = size_of(crossing);
  for (int64_t done = 0; done < count;) {
    const Room room = channel_.writable(unit);
    if (room.bytes == 0) {
      wait();
      continue;
    }
    const int64_t some = std::min(room.bytes / unit, count - done);
    visit(room.data, done, some);
    channel_.wrote(some * unit);
    done += some;
  }
}

void Link::read(DType type, char* target, int64_t count) {
  const DType crossing = stream_type(type);
  for_each_arrival(crossing, count, [&](const char* arrived, int64_t done, int64_t some) {
    convert_elements(crossing, arrived, type, target + done * size_of(type), some);
    if (type == DType::string) strings_.to_ids(target + done * size_of(type), some);
  });
}

void Link::write(DType type, const char* source, int64_t count) {
  const DType crossing = stream_type(type);
  for_each_room(crossing, count, [&](char* room, int64_t done, int64_t some) {
    convert_elements(type, source + done * size_of(type), crossing, room, some);
    if (type == DType::string) strings_.to_codes(room, some);
  });
}

void Link::read_pieces(DType type, int64_t count,
                       const std::function<void(const char*, int64_t)>& take) {
  if (stream_type(type) == type) {
    return for_each_arrival(type, count, [&](const char* arrived, int64_t, int64_t some) {
      take(arrived, some * size_of(type));
    });
  }
  const Tensor piece(type, {std::min(count, Channel::kSlotBytes)});
  for (int64_t done = 0; done < count; done += piece.count()) {
    const int64_t some = std::min(piece.count(), count - done);
    read(type, piece.data(), some);
    take(piece.data(), some * size_of(type));
  }
}

void Link::write_pieces(DType type, int64_t count,
                        const std::function<void(char*, int64_t)>& give) {
  if (stream_type(type) == type) {
    return for_each_room(
        type, count, [&](char* room, int64_t, int64_t some) { give(room, some * size_of(type)); });
  }
  const Tensor piece(type, {std::min(count, Channel::kSlotBytes)});
  for (int64_t done = 0; done < count; done += piece.count()) {
    const int64_t some = std::min(piece.count(), count - done);
    give(piece.data(), some * size_of(type));
    write(type, piece.data(), some);
  }
}

}  // namespace ferry::channel
