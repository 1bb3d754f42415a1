#include "os/subordinate.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "os/files.h"
#include "os/posix/posix.h"

#ifdef FERRY_LINUX
#include <sys/prctl.h>
#endif

namespace ferry::os {
namespace {

// R's own connections are not close-on-exec, and holding one would keep its peer waiting.
void close_descriptors_above([[maybe_unused]] int last) {
#if defined(FERRY_LINUX)
  for (const std::string& name : list_folder("/dev/fd")) {
    const int64_t fd = parse_integer(name).value_or(0);
    if (fd > last) ::close(static_cast<int>(fd));
  }
#elif !defined(__APPLE__)
  // On macOS, Child passed on no others, and to close one of the system's own would be fatal.
  const int64_t end = std::clamp<int64_t>(::sysconf(_SC_OPEN_MAX), 1 << 10, 1 << 14);
  for (int fd = last + 1; fd < end; ++fd) ::close(fd);
#endif
}

// Unlike watching the socket, this works while a fork of R holds the socket.
void end_with([[maybe_unused]] int parent) {
#ifdef FERRY_LINUX
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
#else
  // A stopped process cannot look. It gets SIGHUP, since its process group becomes an orphan.
  const bool is_watching = run_in_background([parent] {
    while (::getppid() == parent) std::this_thread::sleep_for(std::chrono::milliseconds(200));
    std::_Exit(EXIT_SUCCESS);
  });
  if (!is_watching) fail(ErrorKind::crash, {"No thread could be started to watch R."});
#endif
}

}  // namespace

bool become_subordinate(int parent, int last_descriptor) {
  close_descriptors_above(last_descriptor);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  if (::getppid() != parent) return false;
  end_with(parent);
#ifdef FERRY_LINUX
  const Descriptor score(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  [[maybe_unused]] const ssize_t best_effort = ::write(score.get(), "1000", 4);
#endif
  // The parent may have gone before it was watched.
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
