// A worker's or a reader's end of the channel, which may block.
#pragma once

#include <functional>

#include "channel/channel.h"
#include "channel/string_codes.h"
#include "core/tensor.h"

namespace ferry::channel {

// Thrown once R has closed its end.
struct ParentGone {};

// Floats cross the stream as they are stored, and all other types as int64.
inline DType stream_type(DType stored) { return is_float(stored) ? stored : DType::i64; }

// Some of the rows of a batch, which lies column-major, in the order of the stream.
struct BatchRows {
  char* batch;
  int64_t height;  // of the whole batch
  int64_t first;

  // A tensor's rows past the end of the batch are padding: they are filled with copies of its
  // first, and are not taken back.
  void copy_to(const Tensor& tensor) const;
  void copy_from(const Tensor& tensor) const;
};

class Link {
 public:
  explicit Link(Channel& channel) : channel_(channel) {}

  // A command, which has no strings until some are taken for it.
  Json receive();
  void send(const Json& message);

  // These move the first `rows` of a row-major tensor. `spare` is as large as the tensor.
  void read_rows(const Tensor& tensor, int64_t rows, char* spare);
  void write_rows(const Tensor& tensor, int64_t rows, char* spare);

  // Takes a column of `rows` equal numbers, for a tensor of one element.
  void read_shared(const Tensor& tensor, int64_t rows);

  // Elements that are stored as `type` on this side, in the order of the stream.
  void read(DType type, char* target, int64_t count);
  void write(DType type, const char* source, int64_t count);

  // The same, a piece at a time. Elements that cross as they are stored stay in shared memory.
  void read_pieces(DType type, int64_t count,
                   const std::function<void(const char* piece, int64_t bytes)>& take);
  void write_pieces(DType type, int64_t count,
                    const std::function<void(char* piece, int64_t bytes)>& give);

  Room shared_memory() const { return channel_.shared_memory(); }

  StringCodes& strings() { return strings_; }

 private:
  void wait(double awake = 0);

  // These call visit(elements, done, some) on each stretch of the ring.
  template <class Visit>
  void for_each_arrival(DType crossing, int64_t count, Visit visit);
  template <class Visit>
  void for_each_room(DType crossing, int64_t count, Visit visit);

  Channel& channel_;
  StringCodes strings_;
};

}  // namespace ferry::channel
