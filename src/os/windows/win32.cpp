#include "os/windows/win32.h"

namespace ferry::os {

Descriptor duplicate(HANDLE handle, bool is_inheritable) {
  HANDLE self = ::GetCurrentProcess();
  HANDLE copy = nullptr;
  // The invalid handle would be taken for this process's own.
  if (handle == INVALID_HANDLE_VALUE) handle = nullptr;
  ::DuplicateHandle(self, handle, self, &copy, 0, is_inheritable, DUPLICATE_SAME_ACCESS);
  return owning(copy);
}

std::wstring widen(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  const int size = static_cast<int>(text.size());
  if (size > 0)
    wide.resize(::MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string narrow(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  const int size = static_cast<int>(text.size());
  if (size > 0) {
    bytes.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), size, bytes.data(), 3 * size,
                                       nullptr, nullptr));
  }
  return bytes;
}

std::wstring system_path(const std::string& path) {
  const std::wstring given = widen(path);
  // This also settles "/", "." and "..", which the long form would take literally.
  std::wstring full = filled_text([&](wchar_t* buffer, DWORD capacity) {
    return ::GetFullPathNameW(given.c_str(), capacity, buffer, nullptr);
  });
  const auto starts = [&](const wchar_t* prefix) { return full.rfind(prefix, 0) == 0; };
  if (full.empty() || starts(LR"(\\?\)") || starts(LR"(\\.\)")) return full;
  return starts(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

JOBOBJECT_EXTENDED_LIMIT_INFORMATION own_job_limits() {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  if (!::QueryInformationJobObject(nullptr, JobObjectExtendedLimitInformation, &limits,
                                   sizeof limits, nullptr))
    return {};
  return limits;
}

std::string error_text(DWORD code) {
  wchar_t buffer[512];
  const DWORD length = ::FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
      nullptr, code, 0, buffer, std::size(buffer), nullptr);
  std::string text = narrow({buffer, length});
  text.erase(text.find_last_not_of(". \r\n") + 1);
  return text.empty() ? cat({"Windows error ", code}) : text;
}

}  // namespace ferry::os
