// Bytes that follow a command on the stream, such as texts. A message would limit their size.
#pragma once

#include "channel/link.h"
#include "channel/supervisor.h"

namespace ferry::channel {

class Attachment final : public Transfer {
 public:
  explicit Attachment(Bytes bytes) : rest_(std::move(bytes)) {}

  bool advance(Channel& channel) override;
  bool is_complete() const override { return rest_.view.empty(); }

 private:
  Bytes rest_;
};

std::string read_attachment(Link& link, int64_t bytes);

}  // namespace ferry::channel
