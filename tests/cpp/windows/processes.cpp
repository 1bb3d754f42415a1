#include "processes.h"

#include "os/windows/win32.h"
// This needs Windows's own header first.
#include <tlhelp32.h>

#include <cstdlib>

namespace ferry::test {
namespace {

using os::handle_of;

os::Descriptor open_process(int pid) {
  return os::owning(::OpenProcess(PROCESS_ALL_ACCESS, FALSE, pid));
}

}  // namespace

void freeze(int pid) {
  const os::Descriptor all = os::owning(::CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0));
  THREADENTRY32 entry{};
  entry.dwSize = sizeof entry;
  for (BOOL found = ::Thread32First(handle_of(all), &entry); found;
       found = ::Thread32Next(handle_of(all), &entry)) {
    if (entry.th32OwnerProcessID != static_cast<DWORD>(pid)) continue;
    const os::Descriptor thread =
        os::owning(::OpenThread(THREAD_ALL_ACCESS, FALSE, entry.th32ThreadID));
    ::SuspendThread(handle_of(thread));
    // This waits until the thread has really stopped.
    CONTEXT context{};
    context.ContextFlags = CONTEXT_CONTROL;
    ::GetThreadContext(handle_of(thread), &context);
  }
}

void crash(int pid) {
  // The new thread starts at an address that holds no code.
  const auto nowhere = reinterpret_cast<LPTHREAD_START_ROUTINE>(::LongToHandle(8));
  os::owning(
      ::CreateRemoteThread(handle_of(open_process(pid)), nullptr, 0, nowhere, nullptr, 0, nullptr));
}

void destroy(int pid) { ::TerminateProcess(handle_of(open_process(pid)), 1); }

bool is_alive(int pid) {
  const os::Descriptor process = open_process(pid);
  return process && ::WaitForSingleObject(handle_of(process), 0) == WAIT_TIMEOUT;
}

void set_variable(const char* name, const char* value) {
  ::_putenv_s(name, value == nullptr ? "" : value);
}

// Wine's GetProcessHandleCount() always gives 0.
int64_t count_descriptors() {
  int64_t count = 0;
  DWORD flags = 0;
  for (int value = 4; value < 4096; value += 4)
    count += ::GetHandleInformation(::LongToHandle(value), &flags) ? 1 : 0;
  return count;
}

}  // namespace ferry::test
