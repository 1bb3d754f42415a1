// Bytes that follow a command on the stream, such as texts. A message would limit their size.
#pragma once

#include "channel/link.h"
#include "channel/supervisor.h"

namespace ferry::channel {

class Attachment final : public Transfer {
 public:
  // Any arrays go `next`.
  explicit Attachment(Bytes bytes, std::unique_ptr<Transfer> next = nullptr)
      : rest_(std::move(bytes)), next_(std::move(next)) {}

  bool advance(Channel& channel) override;
  bool is_complete() const override {
    return rest_.view.empty() && (!next_ || next_->is_complete());
  }

 private:
  Bytes rest_;
  std::unique_ptr<Transfer> next_;
};

// Sends a command with its arrays, after the list of their `strings` if there are any.
void send_arrays(Supervisor& supervisor, Json command, const Bytes& strings,
                 std::unique_ptr<Transfer> arrays);

std::string read_attachment(Link& link, int64_t bytes);

}  // namespace ferry::channel
