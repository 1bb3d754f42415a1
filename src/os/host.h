// How much memory and how many cores this process may use.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <utility>

namespace ferry::os {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max() / 4;

class Host {
 public:
  // On Linux, this reads /proc and /sys below `root`.
  explicit Host(std::string root = "") : root_(std::move(root)) {}

  // The least that the machine, any enclosing cgroup (v1 or v2) or job, and `ulimit -v` leave.
  // Reclaimable cache counts as free.
  int64_t free_memory() const;

  // The least of the CPU affinity mask and any enclosing cgroup's quota, rounded down to 1. On
  // Apple silicon, the performance cores.
  int usable_cores() const;

  // Processes that Linux's out-of-memory killer has ended in this process's cgroup so far.
  int64_t oom_kills() const;

 private:
  std::string root_;
};

}  // namespace ferry::os
