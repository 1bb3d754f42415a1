#include "os/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "os/blocks.h"

namespace ferry::os {
namespace {

// The result of a read or a write, as move_in_blocks() takes it.
int64_t block_moved(ssize_t result) {
  if (result < 0 && errno == EINTR) return 0;
  if (result == 0) errno = EIO;
  return result > 0 ? result : -1;
}

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

Descriptor Descriptor::inherited(int number) { return Descriptor(number); }

int64_t Descriptor::size() const {
  struct stat status {};
  if (::fstat(fd_, &status) != 0) fail_system(ErrorKind::io, "Finding a file's size");
  return status.st_size;
}

void Descriptor::read_at(int64_t offset, void* target, int64_t bytes) const {
  move_in_blocks(bytes, "Reading", [&](int64_t done, size_t count) {
    return block_moved(::pread(fd_, static_cast<char*>(target) + done, count, offset + done));
  });
}

void Descriptor::write_at(int64_t offset, std::string_view bytes) const {
  move_in_blocks(static_cast<int64_t>(bytes.size()), "Writing", [&](int64_t done, size_t count) {
    return block_moved(::pwrite(fd_, bytes.data() + done, count, offset + done));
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
