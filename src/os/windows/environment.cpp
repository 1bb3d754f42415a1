#include "os/environment.h"

#include "os/windows/win32.h"

namespace ferry::os {

std::optional<std::string> variable(const char* name) {
  const std::wstring key = widen(name);
  if (::GetEnvironmentVariableW(key.c_str(), nullptr, 0) == 0) return std::nullopt;
  return narrow(filled_text([&](wchar_t* buffer, DWORD capacity) {
    return ::GetEnvironmentVariableW(key.c_str(), buffer, capacity);
  }));
}

void unset_variable(const char* name) { ::SetEnvironmentVariableW(widen(name).c_str(), nullptr); }

}  // namespace ferry::os
