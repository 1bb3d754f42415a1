#include "os/subordinate.h"

#include <csignal>

#include "os/environment.h"
#include "os/windows/win32.h"

namespace ferry::os {
namespace {

void (*words_before_fault)();

void die_of(DWORD code) {
  words_before_fault();
  ::TerminateProcess(::GetCurrentProcess(), code);
}

LONG WINAPI die_of_exception(EXCEPTION_POINTERS* fault) {
  die_of(fault->ExceptionRecord->ExceptionCode);
  return EXCEPTION_EXECUTE_HANDLER;
}

// Too little stack is left for last words, or for a search for handlers, whose own failure would
// hide the cause.
LONG WINAPI die_of_overflow(EXCEPTION_POINTERS* fault) {
  const DWORD code = fault->ExceptionRecord->ExceptionCode;
  if (code == EXCEPTION_STACK_OVERFLOW) ::TerminateProcess(::GetCurrentProcess(), code);
  return EXCEPTION_CONTINUE_SEARCH;
}

}  // namespace

// Child has put this process in a job that ends with the parent, and has passed no other handles.
bool become_subordinate(int /*parent*/, int /*last_descriptor*/) {
  // Nobody would see a dialog box, and the parent would wait for it.
  ::SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
  return variable(kHandlesVariable).has_value();
}

void on_fault(void (*last_words)()) {
  words_before_fault = last_words;
  ::AddVectoredExceptionHandler(TRUE, die_of_overflow);
  ::SetUnhandledExceptionFilter(die_of_exception);
  constexpr DWORD kFatalExit = 0x40000015;
  std::signal(SIGABRT, [](int /*signal*/) { die_of(kFatalExit); });
}

}  // namespace ferry::os
