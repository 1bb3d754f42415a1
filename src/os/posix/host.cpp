// Limits on macOS and the BSDs. Those of Linux are in host_linux.cpp.
#include "os/host.h"

#include "os/posix/posix.h"

#ifndef FERRY_LINUX

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#ifdef __APPLE__
#include <mach/mach.h>
#include <sys/sysctl.h>
#endif

namespace ferry::os {
namespace {

int64_t free_pages() {
#if defined(__APPLE__)
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  const mach_port_t host = ::mach_host_self();
  const kern_return_t result =
      ::host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count);
  ::mach_port_deallocate(mach_task_self(), host);
  if (result == KERN_SUCCESS) {
    // External pages cache files. Speculative ones are counted both as those and as free.
    return int64_t{pages.free_count} - pages.speculative_count + pages.external_page_count +
           pages.purgeable_count;
  }
#elif defined(_SC_AVPHYS_PAGES)
  if (const int64_t pages = ::sysconf(_SC_AVPHYS_PAGES); pages >= 0) return pages;
#endif
  return ::sysconf(_SC_PHYS_PAGES);
}

// 0 where the system does not say.
int64_t address_space_in_use() {
#ifdef __APPLE__
  mach_task_basic_info_data_t task{};
  mach_msg_type_number_t count = MACH_TASK_BASIC_INFO_COUNT;
  if (::task_info(mach_task_self(), MACH_TASK_BASIC_INFO, reinterpret_cast<task_info_t>(&task),
                  &count) == KERN_SUCCESS)
    return static_cast<int64_t>(task.virtual_size);
#endif
  return 0;
}

}  // namespace

int64_t Host::free_memory() const {
  int64_t room = free_pages() * ::sysconf(_SC_PAGESIZE);
  rlimit space{};
  if (::getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur < static_cast<rlim_t>(kUnlimited))
    room = std::min(room, static_cast<int64_t>(space.rlim_cur) - address_space_in_use());
  return std::max<int64_t>(room, 0);
}

int Host::usable_cores() const {
#ifdef __APPLE__
  // Only performance cores count, since threads that share a layer wait for the slowest.
  int cores = 0;
  size_t size = sizeof cores;
  if (::sysctlbyname("hw.perflevel0.logicalcpu", &cores, &size, nullptr, 0) == 0 && cores > 0)
    return cores;
#endif
  return std::max(static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN)), 1);
}

int64_t Host::oom_kills() const { return 0; }

}  // namespace ferry::os

#endif
