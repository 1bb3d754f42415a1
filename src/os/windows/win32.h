// Windows's own header, and what the files of this folder share.
#pragma once

// Windows 10 can start a process inside a job.
#undef _WIN32_WINNT
#define _WIN32_WINNT 0x0A00
#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <string>
#include <string_view>

#include "os/descriptor.h"

namespace ferry::os {

// Lists a child's handles, from its descriptor 1 on, with commas between.
constexpr const char* kHandlesVariable = "FERRY_HANDLES";

inline HANDLE handle_of(const Descriptor& descriptor) { return ::LongToHandle(descriptor.get()); }

// Empty for both of the values by which Windows says that there is no handle.
inline Descriptor owning(HANDLE handle) {
  return handle == nullptr ? Descriptor() : Descriptor(::HandleToLong(handle));
}

// Empty if it fails.
Descriptor duplicate(HANDLE handle, bool is_inheritable);

// Between UTF-8 and UTF-16.
std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

// For the calls that `fill(buffer, capacity)`, and give the length that they wrote or would need.
// Empty if the call fails.
template <class Fill>
std::wstring filled_text(Fill fill) {
  std::wstring text;
  DWORD length = MAX_PATH;
  do {
    text.resize(length + 1);
    length = fill(text.data(), static_cast<DWORD>(text.size()));
  } while (length >= text.size());
  text.resize(length);
  return text;
}

// Absolute, and in the form that frees it from the limit of 260 characters.
std::wstring system_path(const std::string& path);

// The limits of this process's innermost job; none if it is in no job.
JOBOBJECT_EXTENDED_LIMIT_INFORMATION own_job_limits();

// Windows's words for an error, without a full stop.
std::string error_text(DWORD code);

}  // namespace ferry::os
