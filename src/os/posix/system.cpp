#include "os/system.h"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "os/posix/posix.h"

namespace ferry::os {

System this_system() {
#if defined(FERRY_LINUX)
  return System::gnu_linux;
#elif defined(__APPLE__)
  return System::macos;
#else
  return System::plain_posix;
#endif
}

void nap(int microseconds) { std::this_thread::sleep_for(std::chrono::microseconds(microseconds)); }

bool run_in_background(std::function<void()> body) noexcept {
  // A new thread inherits the mask of the one that starts it.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &previous);
  bool has_started = true;
  try {
    std::thread(std::move(body)).detach();
  } catch (const std::exception&) {
    has_started = false;
  }
  ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return has_started;
}

}  // namespace ferry::os
