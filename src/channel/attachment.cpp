#include "channel/attachment.h"

#include <algorithm>

namespace ferry::channel {
namespace {

// The stream carries numbers, so the bytes go as int64, and the last is filled up with zeros.
constexpr int64_t kAttachedUnit = 8;

}  // namespace

bool Attachment::advance(Channel& channel) {
  if (next_ && rest_.view.empty()) return next_->advance(channel);
  if (!channel.readable().empty()) refuse_garbage("data that nobody asked for");
  bool moved = false;
  while (!rest_.view.empty()) {
    const Room room = channel.writable(kAttachedUnit);
    if (room.bytes == 0) break;
    const size_t copied = rest_.view.copy(room.data, room.bytes / kAttachedUnit * kAttachedUnit);
    const int64_t filled = round_up(static_cast<int64_t>(copied), kAttachedUnit);
    std::fill(room.data + copied, room.data + filled, 0);
    channel.wrote(filled);
    rest_.view.remove_prefix(copied);
    moved = true;
  }
  if (next_ && rest_.view.empty()) next_->advance(channel);
  channel.flush();
  return moved;
}

void send_arrays(Supervisor& supervisor, Json command, const Bytes& strings,
                 std::unique_ptr<Transfer> arrays) {
  if (strings.view.empty()) return supervisor.send(std::move(command), std::move(arrays));
  command.add("string_bytes", strings.view.size());
  supervisor.send(std::move(command), std::make_unique<Attachment>(strings, std::move(arrays)));
}

std::string read_attachment(Link& link, int64_t bytes) {
  std::string attached(round_up(bytes, kAttachedUnit), '\0');
  link.read(DType::i64, attached.data(), ceil_div(bytes, kAttachedUnit));
  attached.resize(bytes);
  return attached;
}

}  // namespace ferry::channel
