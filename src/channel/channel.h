// The link between R and its worker: JSON messages and a byte stream, in both directions.
//
// Messages travel on a socket. The stream travels through a ring of slots in shared memory, so
// any amount passes through a fixed buffer, and the socket carries only notice of each slot.
// Nothing here blocks, and nothing that the other side sends is trusted.
#pragma once

#include <deque>
#include <optional>

#include "core/json.h"
#include "core/progress.h"
#include "os/memory.h"
#include "os/socket.h"

namespace ferry::channel {

// What a worker is started with, after its output and error streams.
enum WorkerDescriptor { kSocketFd = 3, kSharedMemoryFd = 4, kModelFileFd = 5 };

// How long each side stays awake for the other: a worker for the next command, R for its reply.
constexpr double kAwakeSeconds = 200e-6;

enum class Side { parent, worker };

struct Room {
  char* data;
  int64_t bytes;
};

class Channel {
 public:
  // Shared memory holds the progress record, then the ring to the worker, then the ring back.
  static constexpr int64_t kRecordBytes = 4096;
  static constexpr int64_t kSlotBytes = 256 << 10;
  static constexpr int64_t kSlots = 8;
  static constexpr int64_t kSharedBytes = kRecordBytes + 2 * kSlots * kSlotBytes;

  Channel(os::Descriptor socket, os::Pages shared, Side side);

  // The child's end, from the descriptors that it was started with.
  static Channel inherited();

  progress::Record& record() const { return *reinterpret_cast<progress::Record*>(shared_.get()); }

  Room shared_memory() const { return {shared_.get(), kSharedBytes}; }

  // Sends and receives what it can, and says whether anything moved. Garbage is a crash error.
  bool pump();
  bool is_closed() const { return closed_; }
  bool has_unsent() const { return sent_ < outgoing_.size(); }
  os::Interest interest() const { return {&socket_, has_unsent()}; }

  void send(const Json& message) {
    post(message);
    send_pending();
  }

  // The two halves of send(). What is written between them goes in the same system call.
  void post(const Json& message);
  bool send_pending();

  // Drops stream bytes that came before the message, as those of a failed run do.
  std::optional<Json> take_message();

  // Room for at least `unit` bytes, or none while the other side holds every slot.
  Room writable(int64_t unit);
  void wrote(int64_t bytes) { filled_ += bytes; }
  void flush();

  // Empty if no bytes have come, or if a message is next.
  std::string_view readable() const;
  void consumed(int64_t bytes);

 private:
  enum class Frame : uint32_t {
    message = 0x4D595246,
    slot_filled = 0x53595246,
    slot_freed = 0x46595246
  };

  // A filled slot, or else a message.
  struct Arrival {
    int64_t slot_bytes;
    Json message;
  };

  void post(Frame frame, size_t length, std::string_view payload = {});
  void decode_frames();
  void close_slot();
  void release_slot();

  os::Descriptor socket_;
  os::Pages shared_;
  char* ring_out_;
  const char* ring_in_;
  bool closed_ = false;

  std::string outgoing_;
  size_t sent_ = 0;
  std::string incoming_;
  std::deque<Arrival> arrivals_;

  // Counts of slots since the start. A slot's place in its ring is its count modulo kSlots.
  int64_t slots_sent_ = 0;
  int64_t slots_returned_ = 0;
  int64_t slots_received_ = 0;
  int64_t slots_released_ = 0;
  int64_t filled_ = 0;  // bytes in the slot being written
  int64_t read_ = 0;    // bytes taken from the slot being read
};

[[noreturn]] void refuse_garbage(std::string_view what);

// An error as it travels in a reply.
Json error_to_json(const Error& error);

// Call within a catch block. Lack of memory keeps its kind; any other surprise is a crash.
Error current_error();

}  // namespace ferry::channel
