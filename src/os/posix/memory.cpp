#include "os/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "os/posix/posix.h"

#ifdef FERRY_LINUX
#include <sys/syscall.h>
#endif

// Old C libraries lack these names, though the kernels under them have had the calls since 2014.
#if defined(FERRY_LINUX) && !defined(F_ADD_SEALS)
#define F_ADD_SEALS 1033
#define F_SEAL_SHRINK 2
#define F_SEAL_GROW 4
#define F_SEAL_WRITE 8
#endif

namespace ferry::os {
namespace {

Pages map_pages(int64_t bytes, int protection, int flags, int fd) {
  const auto length = static_cast<size_t>(std::max<int64_t>(bytes, 1));
  void* address = ::mmap(nullptr, length, protection, flags, fd, 0);
  if (address == MAP_FAILED) fail_system(ErrorKind::io, cat({"Mapping ", format_bytes(bytes)}));
#ifdef MADV_DONTDUMP
  // Writing gigabytes to a core file would delay the report of a crash.
  ::madvise(address, length, MADV_DONTDUMP);
#endif
  return {static_cast<char*>(address), [length](char* pages) { ::munmap(pages, length); }};
}

}  // namespace

// Memory files obey `ulimit -f` too, and passing it would end the process with SIGXFSZ.
void check_file_size_limit(int64_t bytes) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= static_cast<rlim_t>(bytes))
    return;
  fail(ErrorKind::io,
       {"Shared memory of ", format_bytes(bytes), " is past the limit on file size."},
       "Raise `ulimit -f`.");
}

Pages map_file(const Descriptor& file, int64_t bytes, Access access) {
  return map_pages(bytes, access == Access::read ? PROT_READ : PROT_READ | PROT_WRITE,
                   access == Access::shared_write ? MAP_SHARED : MAP_PRIVATE, file.get());
}

Pages allocate_pages(int64_t bytes) {
  Pages pages = map_pages(bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1);
  prefer_huge_pages(pages.get(), bytes);
  return pages;
}

void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  // Only whole ones can be huge, and the memory around them may be someone else's.
  constexpr size_t kHugePage = 2 << 20;
  auto room = static_cast<size_t>(bytes);
  if (std::align(kHugePage, kHugePage, memory, room) != nullptr)
    ::madvise(memory, room / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

Descriptor create_memory_file(const char* label) {
#ifdef FERRY_LINUX
  constexpr unsigned kCloseOnExecAndSealable = 3;
  Descriptor file(static_cast<int>(::syscall(SYS_memfd_create, label, kCloseOnExecAndSealable)));
#else
  const char* folder = std::getenv("TMPDIR");
  std::string path = cat({folder != nullptr ? folder : "/tmp", "/", label, "-XXXXXX"});
  Descriptor file(::mkstemp(path.data()));
  if (file) {
    ::unlink(path.c_str());
    ::fcntl(file.get(), F_SETFD, FD_CLOEXEC);
  }
#endif
  if (!file) fail_system(ErrorKind::io, "Creating shared memory");
  return file;
}

void fix_size(const Descriptor& file, int64_t bytes) {
  check_file_size_limit(bytes);
#ifdef FERRY_LINUX
  if (::ftruncate(file.get(), bytes) != 0 ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    fail_system(ErrorKind::io, "Sizing shared memory");
  }
#else
  // Written out, so that a full disk is an error now and not SIGBUS later.
  file.write_at(0, std::string(static_cast<size_t>(bytes), '\0'));
#endif
}

void seal([[maybe_unused]] const Descriptor& file) {
#ifdef FERRY_LINUX
  if (::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) != 0) {
    fail_system(ErrorKind::io, "Sealing the model's bytes");
  }
#endif
}

}  // namespace ferry::os
