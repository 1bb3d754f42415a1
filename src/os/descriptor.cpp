#include "os/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/progress.h"

namespace ferry::os {
namespace {

// Repeats `move(done, bytes)` until all is moved, in blocks small enough to show progress.
template <class Move>
void move_all(int64_t bytes, std::string_view action, Move move) {
  constexpr int64_t kBlock = 8 << 20;
  for (int64_t done = 0; done < bytes;) {
    const ssize_t moved = move(done, static_cast<size_t>(std::min(kBlock, bytes - done)));
    if (moved < 0 && errno == EINTR) continue;
    if (moved == 0) errno = EIO;
    if (moved <= 0) fail_system(ErrorKind::io, action);
    done += moved;
    progress::beat();
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

int64_t Descriptor::size() const {
  struct stat status {};
  if (::fstat(fd_, &status) != 0) fail_system(ErrorKind::io, "Finding a file's size");
  return status.st_size;
}

void Descriptor::read_at(int64_t offset, void* target, int64_t bytes) const {
  move_all(bytes, "Reading", [&](int64_t done, size_t count) {
    return ::pread(fd_, static_cast<char*>(target) + done, count, offset + done);
  });
}

void Descriptor::write_at(int64_t offset, std::string_view bytes) const {
  move_all(static_cast<int64_t>(bytes.size()), "Writing", [&](int64_t done, size_t count) {
    return ::pwrite(fd_, bytes.data() + done, count, offset + done);
  });
}

Descriptor duplicate_error_stream() {
  return Descriptor(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
}

void fail_system(ErrorKind kind, std::string_view action) {
  const int code = errno;
  fail(code == ENOMEM ? ErrorKind::memory : kind, {action, " failed: ", std::strerror(code), "."},
       code == EMFILE
           ? "Too many files are open. Drop models that you no longer need, or raise `ulimit -n`."
           : "");
}

}  // namespace ferry::os
