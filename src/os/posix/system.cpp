#include "os/system.h"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <thread>

#include "os/posix/posix.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#endif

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

bool has_arm_dot_product() {
#if defined(__aarch64__) && defined(__linux__)
  constexpr uint64_t kDotProduct = 1 << 20;  // older headers have no name for it
  return (::getauxval(AT_HWCAP) & kDotProduct) != 0;
#elif defined(__aarch64__) && defined(__APPLE__)
  int has_it = 0;
  size_t size = sizeof has_it;
  return ::sysctlbyname("hw.optional.arm.FEAT_DotProd", &has_it, &size, nullptr, 0) == 0 &&
         has_it != 0;
#else
  return false;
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
