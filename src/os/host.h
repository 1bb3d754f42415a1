// How much memory and how many cores this process may use.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace ferry::os {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max() / 4;

class Host {
 public:
  // Reads /proc and /sys below `root`.
  explicit Host(std::string root = "");

  // The least that the machine, any enclosing cgroup (v1 or v2) and `ulimit -v` leave.
  // Reclaimable cache counts as free.
  int64_t free_memory() const;

  // The least of the CPU affinity mask and any enclosing cgroup's quota, rounded down to 1.
  int usable_cores() const;

  // Processes that the out-of-memory killer has ended in this process's cgroup so far.
  int64_t oom_kills() const;

 private:
  // This process's cgroup folders for a controller, innermost first.
  std::vector<std::string> cgroup_folders(std::string_view controller) const;

  std::string root_;
};

}  // namespace ferry::os
