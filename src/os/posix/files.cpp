#include "os/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>

namespace ferry::os {
namespace {

bool sync_to_drive(const Descriptor& file) {
#ifdef F_FULLFSYNC
  // On macOS, fsync() stops at the drive's cache. Some file systems have nothing better.
  if (::fcntl(file.get(), F_FULLFSYNC) == 0) return true;
#endif
  return ::fsync(file.get()) == 0;
}

}  // namespace

PathKind kind_of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0)
    return errno == EACCES ? PathKind::other : PathKind::missing;
  if (S_ISREG(status.st_mode)) return PathKind::file;
  return S_ISDIR(status.st_mode) ? PathKind::folder : PathKind::other;
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, void (*)(DIR*)> folder(::opendir(path.c_str()),
                                                    [](DIR* open) { ::closedir(open); });
  if (!folder) return names;
  while (const dirent* entry = ::readdir(folder.get())) names.emplace_back(entry->d_name);
  return names;
}

std::optional<std::string> real_path(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> resolved(::realpath(path.c_str(), nullptr),
                                                        std::free);
  if (!resolved) return std::nullopt;
  return resolved.get();
}

Descriptor open_regular_file(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) {
    fail_system(ErrorKind::format, "Opening " + quote(file_name_of(path)));
  }
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorKind::format, {quote(file_name_of(path)), " is not a regular file."});
  }
  return file;
}

std::string read_small_file(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  char block[4096];
  while (file) {
    const ssize_t count = ::read(file.get(), block, sizeof block);
    if (count <= 0) break;
    text.append(block, static_cast<size_t>(count));
  }
  return text;
}

void replace_file(const std::string& path, const std::string& temporary,
                  const std::function<void(const Descriptor&)>& write) {
  struct stat old {};
  const bool replaces = ::stat(path.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) {
    fail(ErrorKind::io, {S_ISDIR(old.st_mode) ? "It is a folder." : "It is not a regular file."},
         "Give the name of a file.");
  }
  // Renaming would get past a file's write protection, which its owner set for a reason.
  if (replaces && ::access(path.c_str(), W_OK) != 0)
    fail_system(ErrorKind::io, "Replacing the file");

  const Descriptor file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) fail_system(ErrorKind::io, "Creating a file in its folder");
  try {
    if (replaces) ::fchmod(file.get(), old.st_mode & 0777);
    write(file);
    if (!sync_to_drive(file)) fail_system(ErrorKind::io, "Syncing");
    if (::rename(temporary.c_str(), path.c_str()) != 0) fail_system(ErrorKind::io, "Renaming");
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
  // Makes the rename itself durable. Some file systems cannot, and the file is whole regardless.
  const Descriptor folder(::open(folder_of(path).c_str(), O_RDONLY | O_CLOEXEC));
  if (folder) sync_to_drive(folder);
}

}  // namespace ferry::os
