// Limits on Linux, from /proc and from cgroups.
#include "os/posix/posix.h"

#ifdef FERRY_LINUX

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "os/files.h"
#include "os/host.h"

namespace ferry::os {
namespace {

bool lists(std::string_view comma_separated, std::string_view word) {
  const auto words = split(comma_separated, ',');
  return std::find(words.begin(), words.end(), word) != words.end();
}

std::optional<int64_t> number_in(const std::string& path) {
  return parse_integer(trim(read_small_file(path)));
}

// The number after `key` in lines of the form "key 123" or "key:   123 kB".
std::optional<int64_t> field_of(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, '\n')) {
    const size_t end = line.find_first_of(": ");
    if (end == std::string_view::npos || line.substr(0, end) != key) continue;
    return parse_integer(split(trim(line.substr(end + 1)), ' ')[0]);
  }
  return std::nullopt;
}

int64_t limit_in(const std::string& path) { return number_in(path).value_or(kUnlimited); }

// What `limit` leaves of a group's memory, if its file cache is reclaimed.
int64_t room_under(int64_t limit, const std::string& folder, const char* usage_file,
                   const char* stat_prefix) {
  if (limit >= kUnlimited) return kUnlimited;
  const std::string stat = read_small_file(folder + "/memory.stat");
  const int64_t cache = field_of(stat, cat({stat_prefix, "inactive_file"})).value_or(0) +
                        field_of(stat, cat({stat_prefix, "active_file"})).value_or(0);
  return limit - std::max<int64_t>(number_in(folder + usage_file).value_or(0) - cache, 0);
}

int64_t free_in_cgroup(const std::string& folder) {
  if (const auto own = number_in(folder + "/memory.limit_in_bytes")) {
    // Version 1 also gives the least limit of all ancestors, which a container cannot see.
    const auto inherited =
        field_of(read_small_file(folder + "/memory.stat"), "hierarchical_memory_limit");
    return room_under(std::min(*own, inherited.value_or(kUnlimited)), folder,
                      "/memory.usage_in_bytes", "total_");
  }
  // Past memory.high the kernel throttles a group almost to a halt, so it counts as a limit.
  return room_under(std::min(limit_in(folder + "/memory.max"), limit_in(folder + "/memory.high")),
                    folder, "/memory.current", "");
}

int64_t quota_in_cgroup(const std::string& folder) {
  const std::string version2 = read_small_file(folder + "/cpu.max");
  const auto words = split(trim(version2), ' ');
  const auto quota =
      words.size() == 2 ? parse_integer(words[0]) : number_in(folder + "/cpu.cfs_quota_us");
  const auto period =
      words.size() == 2 ? parse_integer(words[1]) : number_in(folder + "/cpu.cfs_period_us");
  return quota && period && *quota > 0 && *period > 0 ? *quota / *period : kUnlimited;
}

// This process's cgroup folders for a controller, innermost first.
std::vector<std::string> cgroup_folders(const std::string& root, std::string_view controller) {
  const std::string memberships = read_small_file(root + "/proc/self/cgroup");
  const std::string mounts = read_small_file(root + "/proc/self/mountinfo");
  std::vector<std::string> folders;
  // A membership is "id:controllers:path"; version 2 lists no controllers.
  for (const std::string_view membership : split(memberships, '\n')) {
    const auto parts = split(membership, ':');
    if (parts.size() < 3 || !(parts[1].empty() || lists(parts[1], controller))) continue;
    const std::string_view path = membership.substr(parts[0].size() + parts[1].size() + 2);
    // A mount is "id parent device root mount-point ... - type source options".
    for (const std::string_view mount : split(mounts, '\n')) {
      const auto fields = split(mount, ' ');
      if (fields.size() < 10) continue;
      const std::string_view type = fields[fields.size() - 3];
      if (parts[1].empty() ? type != "cgroup2"
                           : type != "cgroup" || !lists(fields.back(), controller))
        continue;
      // A container's mount shows only its own subtree.
      std::string_view below = path;
      if (fields[3] != "/")
        below = starts_with(path, fields[3]) ? path.substr(fields[3].size()) : "";
      for (; below.size() > 1 && below[0] == '/'; below = below.substr(0, below.rfind('/'))) {
        folders.push_back(cat({root, fields[4], below}));
      }
      folders.push_back(cat({root, fields[4]}));
    }
  }
  return folders;
}

}  // namespace

int64_t Host::free_memory() const {
  const auto available = field_of(read_small_file(root_ + "/proc/meminfo"), "MemAvailable");
  int64_t room =
      available ? *available * 1024 : ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  for (const std::string& folder : cgroup_folders(root_, "memory"))
    room = std::min(room, free_in_cgroup(folder));
  rlimit space{};
  if (::getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur < static_cast<rlim_t>(kUnlimited)) {
    const int64_t used =
        field_of(read_small_file(root_ + "/proc/self/status"), "VmSize").value_or(0);
    room = std::min(room, static_cast<int64_t>(space.rlim_cur) - used * 1024);
  }
  return std::max<int64_t>(room, 0);
}

int Host::usable_cores() const {
  int64_t cores = ::sysconf(_SC_NPROCESSORS_ONLN);
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
  for (const std::string& folder : cgroup_folders(root_, "cpu"))
    cores = std::min(cores, quota_in_cgroup(folder));
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

int64_t Host::oom_kills() const {
  for (const std::string& folder : cgroup_folders(root_, "memory")) {
    for (const char* file : {"/memory.events", "/memory.oom_control"}) {
      if (const auto kills = field_of(read_small_file(folder + file), "oom_kill")) return *kills;
    }
  }
  return 0;
}

}  // namespace ferry::os

#endif
