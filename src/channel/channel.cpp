#include "channel/channel.h"

#include <algorithm>
#include <cstring>

#include "core/limits.h"

namespace ferry::channel {
namespace {

// Each frame on the socket opens with its kind and a length, as two 32-bit numbers.
constexpr size_t kFrameHeaderBytes = 8;
constexpr size_t kMostArrivals = 64;

static_assert(sizeof(progress::Record) <= Channel::kRecordBytes);

Json parse_message(std::string_view text) {
  try {
    Json message = Json::parse(text);
    message.members();
    return message;
  } catch (const Error&) {
    refuse_garbage("a message that is not a JSON object");
  }
}

}  // namespace

Channel::Channel(os::Descriptor socket, os::Pages shared, Side side)
    : socket_(std::move(socket)), shared_(std::move(shared)) {
  char* to_worker = shared_.get() + kRecordBytes;
  char* to_parent = to_worker + kSlots * kSlotBytes;
  ring_out_ = side == Side::parent ? to_worker : to_parent;
  ring_in_ = side == Side::parent ? to_parent : to_worker;
}

void Channel::post(Frame frame, size_t length, std::string_view payload) {
  const uint32_t header[] = {static_cast<uint32_t>(frame), static_cast<uint32_t>(length)};
  outgoing_.append(reinterpret_cast<const char*>(header), kFrameHeaderBytes).append(payload);
}

bool Channel::send_pending() {
  if (!has_unsent()) return false;
  // A failure shows as a closed socket on the reading side, after any last words have been read.
  const size_t count =
      os::send_some(socket_, std::string_view(outgoing_).substr(sent_)).value_or(0);
  sent_ += count;
  if (!has_unsent()) {
    outgoing_.clear();
    sent_ = 0;
  }
  return count > 0;
}

Channel Channel::inherited() {
  static const os::Descriptor shared = os::Descriptor::inherited(kSharedMemoryFd);
  return {os::Descriptor::inherited(kSocketFd),
          os::map_file(shared, kSharedBytes, os::Access::shared_write), Side::worker};
}

bool Channel::pump() {
  const bool sent = send_pending();
  char block[1 << 16];
  const std::optional<size_t> count = os::receive_some(socket_, block, sizeof block);
  closed_ = !count;
  if (count.value_or(0) == 0) return sent;
  incoming_.append(block, *count);
  decode_frames();
  return true;
}

void Channel::decode_frames() {
  size_t at = 0;
  while (incoming_.size() - at >= kFrameHeaderBytes) {
    uint32_t header[2];
    std::memcpy(header, incoming_.data() + at, kFrameHeaderBytes);
    const auto frame = static_cast<Frame>(header[0]);
    const int64_t length = header[1];
    if (frame == Frame::message) {
      if (length > limits::kHeaderBytes || arrivals_.size() >= kMostArrivals)
        refuse_garbage("too long a message, or too many");
      if (static_cast<int64_t>(incoming_.size() - at - kFrameHeaderBytes) < length) break;
      arrivals_.push_back(
          {0, parse_message(std::string_view(incoming_).substr(at + kFrameHeaderBytes, length))});
      at += length;
    } else if (frame == Frame::slot_filled) {
      if (length == 0 || length > kSlotBytes || ++slots_received_ - slots_released_ > kSlots)
        refuse_garbage("data that overrun their buffer");
      arrivals_.push_back({length, {}});
    } else if (frame == Frame::slot_freed) {
      if (++slots_returned_ > slots_sent_)
        refuse_garbage("a receipt for data that were never sent");
    } else {
      refuse_garbage("bytes that form no message");
    }
    at += kFrameHeaderBytes;
  }
  incoming_.erase(0, at);
}

void Channel::post(const Json& message) {
  // The other side would take such a message for garbage.
  const auto refuse = [](std::string_view limit) {
    fail(ErrorKind::input, {"A message to or from the worker is past the limit of ", limit, "."},
         "It holds the model's annotations, such as its classes, levels and formula, or a call's "
         "strings. Make those smaller.");
  };
  if (const std::string limit = message.passed_limit(); !limit.empty()) refuse(limit);
  const std::string text = message.dump();
  if (static_cast<int64_t>(text.size()) > limits::kHeaderBytes)
    refuse(format_bytes(limits::kHeaderBytes));
  close_slot();
  post(Frame::message, text.size(), text);
}

std::optional<Json> Channel::take_message() {
  // Slots with no message behind them belong to a run that is still going.
  const auto is_message = [](const Arrival& arrival) { return arrival.slot_bytes == 0; };
  if (std::none_of(arrivals_.begin(), arrivals_.end(), is_message)) return std::nullopt;
  while (!is_message(arrivals_.front())) release_slot();
  Json message = std::move(arrivals_.front().message);
  arrivals_.pop_front();
  return message;
}

Room Channel::writable(int64_t unit) {
  if (kSlotBytes - filled_ < unit) flush();
  if (slots_sent_ - slots_returned_ == kSlots) return {nullptr, 0};
  return {ring_out_ + slots_sent_ % kSlots * kSlotBytes + filled_, kSlotBytes - filled_};
}

void Channel::flush() {
  if (filled_ == 0) return;
  close_slot();
  send_pending();
}

void Channel::close_slot() {
  if (filled_ == 0) return;
  ++slots_sent_;
  post(Frame::slot_filled, std::exchange(filled_, 0));
}

std::string_view Channel::readable() const {
  if (arrivals_.empty() || arrivals_.front().slot_bytes == 0) return {};
  return {ring_in_ + slots_released_ % kSlots * kSlotBytes + read_,
          static_cast<size_t>(arrivals_.front().slot_bytes - read_)};
}

void Channel::consumed(int64_t bytes) {
  read_ += bytes;
  if (read_ == arrivals_.front().slot_bytes) release_slot();
}

void Channel::release_slot() {
  // The receipt for a few bytes can go with whatever is sent next, or with the next pump().
  const bool can_wait = arrivals_.front().slot_bytes < kSlotBytes / 64;
  arrivals_.pop_front();
  read_ = 0;
  ++slots_released_;
  post(Frame::slot_freed, 0);
  if (!can_wait) send_pending();
}

void refuse_garbage(std::string_view what) {
  fail(ErrorKind::crash, {"The worker sent ", what, "."});
}

Json error_to_json(const Error& error) {
  Json json = Json::object(
      {{"kind", name_of(error.kind)}, {"message", error.message}, {"details", error.details}});
  if (!error.remedy.empty()) json.add("remedy", error.remedy);
  if (!error.layer.empty()) json.add("layer", error.layer);
  if (error.on_gpu) json.add("on_gpu", true);
  if (error.bytes_needed >= 0) {
    json.add("needed", error.bytes_needed);
    json.add("free", error.bytes_free);
  }
  return json;
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::memory, "The system refused to allocate memory."};
  } catch (const std::exception& error) {
    return {ErrorKind::crash, cat({"ferry met an internal error: ", printable(error.what())})};
  }
}

}  // namespace ferry::channel
