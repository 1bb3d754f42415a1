#include "os/host.h"

#include "os/windows/win32.h"
// This needs Windows's own header first.
#include <psapi.h>

#include <algorithm>
#include <bitset>

namespace ferry::os {
namespace {

// Only this process's own use is taken from a limit on the whole job.
int64_t free_in_job() {
  const JOBOBJECT_EXTENDED_LIMIT_INFORMATION job = own_job_limits();
  const DWORD flags = job.BasicLimitInformation.LimitFlags;
  SIZE_T limit = kUnlimited;
  if ((flags & JOB_OBJECT_LIMIT_PROCESS_MEMORY) != 0) limit = job.ProcessMemoryLimit;
  if ((flags & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0) limit = std::min(limit, job.JobMemoryLimit);
  PROCESS_MEMORY_COUNTERS use{};
  ::K32GetProcessMemoryInfo(::GetCurrentProcess(), &use, sizeof use);
  return static_cast<int64_t>(std::min<SIZE_T>(limit, kUnlimited) - use.PagefileUsage);
}

}  // namespace

int64_t Host::free_memory() const {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  ::GlobalMemoryStatusEx(&status);
  // Windows refuses memory that it cannot back with RAM or its page file, even if RAM is free.
  const auto room = static_cast<int64_t>(std::min(status.ullAvailPhys, status.ullAvailPageFile));
  return std::max<int64_t>(std::min(room, free_in_job()), 0);
}

int Host::usable_cores() const {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  ::GetProcessAffinityMask(::GetCurrentProcess(), &allowed, &all);
  // A process that spans several groups of 64 cores has no mask.
  if (allowed == 0) return std::max<int>(::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
  return static_cast<int>(std::bitset<64>(allowed).count());
}

int64_t Host::oom_kills() const { return 0; }

}  // namespace ferry::os
