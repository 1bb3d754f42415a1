// A worker's or a reader's end of the channel, which may block.
#pragma once

#include "channel/channel.h"
#include "core/tensor.h"

namespace ferry::channel {

// Thrown once R has closed its end.
struct ParentGone {};

// Some of the rows of a batch, which lies column-major, as it crosses the stream.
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

  Json receive();
  void send(const Json& message);

  // These move the first `rows` of a row-major tensor. `spare` is as large as the tensor.
  void read_rows(const Tensor& tensor, int64_t rows, char* spare);
  void write_rows(const Tensor& tensor, int64_t rows, char* spare);

  // Takes a column of `rows` equal numbers, for a tensor of one element.
  void read_shared(const Tensor& tensor, int64_t rows);

  // Elements of `unit` bytes, in the order of the stream.
  void read(char* target, int64_t bytes);
  void write(std::string_view bytes, int64_t unit);

 private:
  void wait(double awake = 0);

  Channel& channel_;
};

}  // namespace ferry::channel
