// A socket is one end of a named pipe. No read or write outlives the call that starts it, so any
// thread may use a pipe next, and a peer that hangs holds nothing of this process's.
#include "os/socket.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <list>

#include "os/child.h"
#include "os/windows/win32.h"

namespace ferry::os {
namespace {

constexpr DWORD kPipeBytes = 1 << 20;
constexpr DWORD kPipeBlock = 1 << 16;

// One read or write. It is cancelled if it has not ended with its scope.
class Operation {
 public:
  explicit Operation(const Descriptor& pipe)
      : pipe_(handle_of(pipe)), event_(owning(::CreateEventW(nullptr, TRUE, FALSE, nullptr))) {
    if (!event_) fail_system(ErrorKind::io, "Using a pipe");
    state_.hEvent = handle_of(event_);
  }
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  ~Operation() {
    if (!is_pending_) return;
    ::CancelIoEx(pipe_, &state_);
    finish();
  }

  template <class Call, class Data>
  Operation& start(Call call, Data* data, size_t bytes) {
    const bool is_done = call(pipe_, data, static_cast<DWORD>(bytes), nullptr, &state_);
    is_pending_ = !is_done && ::GetLastError() == ERROR_IO_PENDING;
    has_failed_ = !is_done && !is_pending_;
    return *this;
  }

  bool is_pending() const { return is_pending_; }
  HANDLE event() const { return state_.hEvent; }

  // Waits for the end, and gives the bytes moved; nothing after a failure.
  std::optional<size_t> finish() {
    is_pending_ = false;
    DWORD moved = 0;
    if (has_failed_ || !::GetOverlappedResult(pipe_, &state_, &moved, TRUE)) return std::nullopt;
    return moved;
  }

 private:
  HANDLE pipe_;
  Descriptor event_;
  OVERLAPPED state_{};
  bool is_pending_ = false;
  bool has_failed_ = false;
};

// Nothing once the other end has closed and all has been read.
std::optional<size_t> unread_bytes(const Descriptor& pipe) {
  DWORD count = 0;
  if (!::PeekNamedPipe(handle_of(pipe), nullptr, 0, nullptr, &count, nullptr)) return std::nullopt;
  return count;
}

bool set_mode(const Descriptor& pipe, DWORD mode) {
  return ::SetNamedPipeHandleState(handle_of(pipe), &mode, nullptr, nullptr);
}

// The pipe allows one connection, which is made at once. If another process got in first, this
// fails, so a pipe never leads to a stranger.
std::pair<Descriptor, Descriptor> connected_pipe(DWORD second_flags) {
  static std::atomic<int64_t> made{0};
  const std::wstring name =
      widen(cat({R"(\\.\pipe\ferry-)", own_pid(), "-", ::GetTickCount64(), "-", ++made}));
  Descriptor first = owning(::CreateNamedPipeW(
      name.c_str(), PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
      PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, 1, kPipeBytes, kPipeBytes, 0, nullptr));
  if (!first) fail_system(ErrorKind::io, "Creating a pipe");
  Descriptor second = owning(::CreateFileW(name.c_str(), GENERIC_READ | GENERIC_WRITE, 0, nullptr,
                                           OPEN_EXISTING, second_flags, nullptr));
  if (!second) fail_system(ErrorKind::io, "Opening a pipe");
  return {std::move(first), std::move(second)};
}

}  // namespace

std::pair<Descriptor, Descriptor> socket_pair() { return connected_pipe(FILE_FLAG_OVERLAPPED); }

std::pair<Descriptor, Descriptor> output_pair() { return connected_pipe(0); }

std::optional<size_t> send_some(const Descriptor& socket, std::string_view bytes) {
  Operation write(socket);
  // In this mode a write that does not fit may move nothing, so each is far smaller than the pipe.
  if (!set_mode(socket, PIPE_NOWAIT)) return std::nullopt;
  const std::optional<size_t> count =
      write.start(::WriteFile, bytes.data(), std::min<size_t>(bytes.size(), kPipeBlock)).finish();
  set_mode(socket, PIPE_WAIT);
  return count;
}

std::optional<size_t> receive_some(const Descriptor& socket, char* target, size_t capacity) {
  const std::optional<size_t> unread = unread_bytes(socket);
  if (unread.value_or(0) == 0) return unread;
  return Operation(socket).start(::ReadFile, target, std::min(*unread, capacity)).finish();
}

void wait_for(const std::vector<Interest>& interests, double seconds, double awake) {
  const auto has_news = [](const Interest& one) { return unread_bytes(*one.socket) != 0U; };
  const auto awake_until = std::chrono::steady_clock::now() + std::chrono::duration<double>(awake);
  while (awake > 0 && std::chrono::steady_clock::now() < awake_until) {
    if (std::any_of(interests.begin(), interests.end(), has_news)) return;
    ::SwitchToThread();
  }
  DWORD milliseconds =
      seconds < 0 ? INFINITE : static_cast<DWORD>(std::ceil(std::min(seconds, 1e6) * 1000));
  char nothing = 0;
  std::list<Operation> reads;
  std::vector<HANDLE> events;
  for (const Interest& interest : interests) {
    // A read of no bytes ends when data come, and leaves them in the pipe.
    const Operation& read = reads.emplace_back(*interest.socket).start(::ReadFile, &nothing, 0);
    if (!read.is_pending()) return;
    events.push_back(read.event());
    // Nothing tells when a full pipe has room again, so the caller must try.
    if (interest.writing) milliseconds = std::min<DWORD>(milliseconds, 1);
  }
  ::WaitForMultipleObjects(static_cast<DWORD>(events.size()), events.data(), FALSE, milliseconds);
}

void wait_for_hang_up(const Descriptor& socket) {
  while (unread_bytes(socket)) ::Sleep(1000);
}

}  // namespace ferry::os
