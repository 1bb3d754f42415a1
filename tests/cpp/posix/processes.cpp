#include "processes.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#if __has_include(<sys/syscall.h>)
#include <sys/syscall.h>
#endif

#include "os/descriptor.h"

namespace ferry::test {

void freeze(int pid) { ::kill(pid, SIGSTOP); }

void crash(int pid) { ::kill(pid, SIGSEGV); }

void destroy(int pid) { ::kill(pid, SIGKILL); }

bool is_alive(int pid) {
#ifdef SYS_pidfd_open
  // A container's init may never reap an orphan.
  const os::Descriptor process(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  pollfd ended{process.get(), POLLIN, 0};
  if (process) return ::poll(&ended, 1, 0) == 0;
#endif
  return ::kill(pid, 0) == 0;
}

void set_variable(const char* name, const char* value) {
  value == nullptr ? ::unsetenv(name) : ::setenv(name, value, 1);
}

int64_t count_descriptors() {
  int64_t count = 0;
  for (int fd = 0; fd < 1024; ++fd) count += ::fcntl(fd, F_GETFD) >= 0 ? 1 : 0;
  return count;
}

}  // namespace ferry::test
