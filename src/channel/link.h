// A worker's or a reader's end of the channel, which may block.
#pragma once

#include "channel/channel.h"
#include "core/tensor.h"

namespace ferry::channel {

// Thrown once R has closed its end.
struct ParentGone {};

class Link {
 public:
  explicit Link(Channel& channel) : channel_(channel) {}

  Json receive();
  void send(const Json& message);

  // These move the first `rows` of a row-major tensor, which cross the stream column-major.
  // Rows after those are padding: they are filled with copies of the first, and are not sent.
  // `spare` is as large as the tensor.
  void read_rows(const Tensor& tensor, int64_t rows, char* spare);
  void write_rows(const Tensor& tensor, int64_t rows, char* spare);

  // Elements of `unit` bytes, already in the order of the stream.
  void write(std::string_view bytes, int64_t unit);

 private:
  void wait();

  Channel& channel_;
};

}  // namespace ferry::channel
