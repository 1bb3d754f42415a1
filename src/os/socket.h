// Local stream sockets that never block and never raise SIGPIPE. On Windows they are named pipes.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "os/descriptor.h"

namespace ferry::os {

std::pair<Descriptor, Descriptor> socket_pair();

// The first is a socket that receives. The second is for a child's output, and so does block.
std::pair<Descriptor, Descriptor> output_pair();

// Bytes moved, which may be 0; nothing once the other end has closed.
std::optional<size_t> send_some(const Descriptor& socket, std::string_view bytes);
std::optional<size_t> receive_some(const Descriptor& socket, char* target, size_t capacity);

struct Interest {
  const Descriptor* socket;
  bool writing;  // besides reading
};

// Returns when a socket is ready, a signal arrives or the time has passed. Negative is forever.
// It first stays `awake` for so many seconds, since waking takes longer than a small prediction.
void wait_for(const std::vector<Interest>& interests, double seconds, double awake = 0);

// Returns once the other end has closed. Outside Linux, unread data may keep it waiting.
void wait_for_hang_up(const Descriptor& socket);

}  // namespace ferry::os
