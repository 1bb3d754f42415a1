#include "os/memory.h"

#include <algorithm>
#include <atomic>

#include "os/child.h"
#include "os/windows/win32.h"

namespace ferry::os {
namespace {

[[noreturn]] void fail_mapping(ErrorKind kind, int64_t bytes) {
  const DWORD code = ::GetLastError();
  const std::string action = cat({"Mapping ", format_bytes(bytes)});
  ::SetLastError(code);
  fail_system(kind, action);
}

}  // namespace

Pages map_file(const Descriptor& file, int64_t bytes, Access access) {
  if (bytes == 0) return allocate_pages(0);
  const auto [protection, view] =
      access == Access::read           ? std::pair<DWORD, DWORD>(PAGE_READONLY, FILE_MAP_READ)
      : access == Access::shared_write ? std::pair<DWORD, DWORD>(PAGE_READWRITE, FILE_MAP_WRITE)
                                       : std::pair<DWORD, DWORD>(PAGE_WRITECOPY, FILE_MAP_COPY);
  const Descriptor section =
      owning(::CreateFileMappingW(handle_of(file), nullptr, protection, 0, 0, nullptr));
  void* address = section ? ::MapViewOfFile(handle_of(section), view, 0, 0, bytes) : nullptr;
  if (address == nullptr) fail_mapping(ErrorKind::io, bytes);
  return {static_cast<char*>(address), [](char* pages) { ::UnmapViewOfFile(pages); }};
}

Pages allocate_pages(int64_t bytes) {
  void* address = ::VirtualAlloc(nullptr, std::max<int64_t>(bytes, 1), MEM_RESERVE | MEM_COMMIT,
                                 PAGE_READWRITE);
  if (address == nullptr) fail_mapping(ErrorKind::memory, bytes);
  return {static_cast<char*>(address), [](char* pages) { ::VirtualFree(pages, 0, MEM_RELEASE); }};
}

// Memory without a file cannot grow, as a model's must while it is imported. Windows keeps a
// temporary file in RAM while there is room, and deletes this one however its holders end.
// Large pages take a privilege here.
void prefer_huge_pages(void* /*memory*/, int64_t /*bytes*/) {}

Descriptor create_memory_file(const char* label) {
  static std::atomic<int64_t> made{0};
  const std::string folder = narrow(filled_text(
      [](wchar_t* buffer, DWORD capacity) { return ::GetTempPathW(capacity, buffer); }));
  for (;;) {
    const std::wstring path = system_path(cat({folder, label, "-", own_pid(), "-", ++made}));
    Descriptor file =
        owning(::CreateFileW(path.c_str(), GENERIC_READ | GENERIC_WRITE, 0, nullptr, CREATE_NEW,
                             FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, nullptr));
    if (file) return file;
    // A power cut may have left one.
    if (::GetLastError() != ERROR_FILE_EXISTS)
      fail_system(ErrorKind::io, "Creating shared memory in the temporary folder");
  }
}

void check_file_size_limit(int64_t /*bytes*/) {}

void fix_size(const Descriptor& file, int64_t bytes) {
  LARGE_INTEGER end{};
  end.QuadPart = bytes;
  if (!::SetFilePointerEx(handle_of(file), end, nullptr, FILE_BEGIN) ||
      !::SetEndOfFile(handle_of(file)))
    fail_system(ErrorKind::io, "Sizing shared memory");
}

void seal(const Descriptor& /*file*/) {}

}  // namespace ferry::os
