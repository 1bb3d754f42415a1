#include "os/scratch.h"

#include <fcntl.h>
#include <sys/statvfs.h>

namespace ferry::os {

Descriptor open_scratch_file(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file) fail_system(ErrorKind::io, "Opening a temporary file");
  return file;
}

int64_t free_disk_bytes(const std::string& folder) {
  struct statvfs disk {};
  if (::statvfs(folder.c_str(), &disk) != 0) fail_system(ErrorKind::io, "Finding the free space");
  return static_cast<int64_t>(disk.f_bavail) * static_cast<int64_t>(disk.f_frsize);
}

}  // namespace ferry::os
