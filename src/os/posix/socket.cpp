#include "os/socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include <cerrno>
#include <chrono>
#include <cmath>

namespace ferry::os {
namespace {

std::optional<size_t> bytes_moved(ssize_t result) {
  if (result > 0) return static_cast<size_t>(result);
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  return std::nullopt;
}

// MSG_DONTWAIT would not do: macOS ignores it when it sends to a full buffer.
void stop_blocking(const Descriptor& socket) { ::fcntl(socket.get(), F_SETFL, O_NONBLOCK); }

}  // namespace

std::pair<Descriptor, Descriptor> output_pair() {
  int fds[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, fds) != 0)
    fail_system(ErrorKind::io, "Creating a socket");
  for (const int fd : fds) {
    ::fcntl(fd, F_SETFD, FD_CLOEXEC);
#ifdef SO_NOSIGPIPE
    const int on = 1;
    ::setsockopt(fd, SOL_SOCKET, SO_NOSIGPIPE, &on, sizeof on);
#endif
  }
  std::pair<Descriptor, Descriptor> ends(fds[0], fds[1]);
  stop_blocking(ends.first);
  return ends;
}

std::pair<Descriptor, Descriptor> socket_pair() {
  std::pair<Descriptor, Descriptor> ends = output_pair();
  stop_blocking(ends.second);
  return ends;
}

std::optional<size_t> send_some(const Descriptor& socket, std::string_view bytes) {
#ifdef MSG_NOSIGNAL
  constexpr int kFlags = MSG_NOSIGNAL;
#else
  constexpr int kFlags = 0;
#endif
  return bytes_moved(::send(socket.get(), bytes.data(), bytes.size(), kFlags));
}

std::optional<size_t> receive_some(const Descriptor& socket, char* target, size_t capacity) {
  return bytes_moved(::recv(socket.get(), target, capacity, 0));
}

void wait_for(const std::vector<Interest>& interests, double seconds, double awake) {
  std::vector<pollfd> polled;
  for (const Interest& interest : interests) {
    const auto events = static_cast<short>(interest.writing ? POLLIN | POLLOUT : POLLIN);
    polled.push_back({interest.socket->get(), events, 0});
  }
  const auto awake_until = std::chrono::steady_clock::now() + std::chrono::duration<double>(awake);
  while (awake > 0 && std::chrono::steady_clock::now() < awake_until) {
    if (::poll(polled.data(), polled.size(), 0) != 0) return;
    ::sched_yield();
  }
  ::poll(polled.data(), polled.size(),
         seconds < 0 ? -1 : static_cast<int>(std::ceil(seconds * 1000)));
}

void wait_for_hang_up(const Descriptor& socket) {
  pollfd polled{socket.get(), POLLHUP, 0};
  while (::poll(&polled, 1, -1) <= 0) {
  }
}

}  // namespace ferry::os
