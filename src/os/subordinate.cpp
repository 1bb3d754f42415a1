#include "os/subordinate.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "os/files.h"

namespace ferry::os {

bool become_subordinate(int parent, int last_descriptor) {
  // R's own connections are not close-on-exec, and holding one would keep its peer waiting.
  for (const std::string& name : list_folder("/dev/fd")) {
    const int64_t fd = parse_integer(name).value_or(0);
    if (fd > last_descriptor) ::close(static_cast<int>(fd));
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
#ifdef __linux__
  // Unlike watching the socket, this works while stopped, or while a fork of R holds the socket.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Descriptor score(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  [[maybe_unused]] const ssize_t best_effort = ::write(score.get(), "1000", 4);
#endif
  return ::getppid() == parent;
}

void on_fault(void (*last_words)()) {
  static void (*registered)();
  registered = last_words;
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
    std::signal(fault, [](int signal) {
      std::signal(signal, SIG_DFL);
      registered();
      std::raise(signal);
    });
  }
}

}  // namespace ferry::os
