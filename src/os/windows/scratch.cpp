#include "os/scratch.h"

#include "os/windows/win32.h"

namespace ferry::os {

Descriptor open_scratch_file(const std::string& path) {
  Descriptor file = owning(::CreateFileW(system_path(path).c_str(), GENERIC_READ | GENERIC_WRITE,
                                         FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                                         nullptr, OPEN_ALWAYS, FILE_ATTRIBUTE_TEMPORARY, nullptr));
  if (!file) fail_system(ErrorKind::io, "Opening a temporary file");
  return file;
}

int64_t free_disk_bytes(const std::string& folder) {
  ULARGE_INTEGER bytes{};
  if (!::GetDiskFreeSpaceExW(system_path(folder + "/").c_str(), &bytes, nullptr, nullptr))
    fail_system(ErrorKind::io, "Finding the free space");
  return static_cast<int64_t>(bytes.QuadPart);
}

}  // namespace ferry::os
