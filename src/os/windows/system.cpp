#include "os/system.h"

#include "os/windows/win32.h"

namespace ferry::os {

System this_system() { return System::windows; }

bool has_arm_dot_product() {
  constexpr DWORD kDotProduct = 43;  // MinGW's older headers have no name for it
  return ::IsProcessorFeaturePresent(kDotProduct) != 0;
}

void nap(int microseconds) {
  constexpr DWORD kHighResolution = 2;  // MinGW's older headers have no name for it
  const Descriptor timer =
      owning(::CreateWaitableTimerExW(nullptr, nullptr, kHighResolution, TIMER_ALL_ACCESS));
  LARGE_INTEGER due{};
  due.QuadPart = -10LL * microseconds;  // in tenths of a microsecond, from now
  if (timer && ::SetWaitableTimer(handle_of(timer), &due, 0, nullptr, nullptr, FALSE)) {
    ::WaitForSingleObject(handle_of(timer), INFINITE);
  } else {
    ::Sleep(1);
  }
}

}  // namespace ferry::os
