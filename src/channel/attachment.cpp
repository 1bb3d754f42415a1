#include "channel/attachment.h"

#include <algorithm>

namespace ferry::channel {
namespace {

// The stream carries numbers, so the bytes go as int64, and the last is filled up with zeros.
constexpr int64_t kAttachedUnit = 8;

}  // namespace

bool Attachment::advance(Channel& channel) {
  if (!channel.readable().empty()) refuse_garbage("data that nobody asked for");
  bool moved = false;
  while (!is_complete()) {
    const Room room = channel.writable(kAttachedUnit);
    if (room.bytes == 0) break;
    const size_t copied = rest_.view.copy(room.data, room.bytes / kAttachedUnit * kAttachedUnit);
    const int64_t filled = round_up(static_cast<int64_t>(copied), kAttachedUnit);
    std::fill(room.data + copied, room.data + filled, 0);
    channel.wrote(filled);
    rest_.view.remove_prefix(copied);
    moved = true;
  }
  channel.flush();
  return moved;
}

std::string read_attachment(Link& link, int64_t bytes) {
  std::string attached(round_up(bytes, kAttachedUnit), '\0');
  link.read(DType::i64, attached.data(), ceil_div(bytes, kAttachedUnit));
  attached.resize(bytes);
  return attached;
}

}  // namespace ferry::channel
