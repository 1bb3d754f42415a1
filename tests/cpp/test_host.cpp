// Limits, read from made-up /proc and cgroup trees in the kernel's documented formats.
#include <thread>

#include "os/host.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;

TEST_CASE("cgroup v2: the tightest ancestor counts, and cache is free") {
  if (os::this_system() != os::System::gnu_linux) SKIP("Only Linux has cgroups.");
  const ScratchFolder root;
  root.write("proc/meminfo", "MemTotal:  9000000 kB\nMemAvailable:    8000000 kB\n");
  root.write("proc/self/cgroup", "0::/jobs/mine\n");
  root.write("proc/self/mountinfo",
             "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n");
  root.write("sys/fs/cgroup/jobs/mine/memory.max", "max\n");
  root.write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
  const os::Host host(root.path());
  CHECK(host.free_memory() == 8'192'000'000);
  CHECK(host.usable_cores() == os::Host("/nowhere").usable_cores());

  root.write("sys/fs/cgroup/jobs/memory.max", "1000000\n");
  root.write("sys/fs/cgroup/jobs/memory.current", "900000\n");
  root.write("sys/fs/cgroup/jobs/memory.stat",
             "anon 500000\nshmem 100000\ninactive_file 200000\nactive_file 100000\n");
  root.write("sys/fs/cgroup/jobs/cpu.max", "150000 100000\n");
  root.write("sys/fs/cgroup/jobs/mine/memory.events", "max 9\noom 4\noom_kill 3\n");
  CHECK(host.free_memory() == 400'000);
  CHECK(host.usable_cores() == 1);
  CHECK(host.oom_kills() == 3);

  root.write("sys/fs/cgroup/jobs/memory.high", "700000\n");
  CHECK(host.free_memory() == 100'000);
}

TEST_CASE("cgroup v1, as a container sees it") {
  if (os::this_system() != os::System::gnu_linux) SKIP("Only Linux has cgroups.");
  const ScratchFolder root;
  root.write("proc/meminfo", "MemAvailable:    8000000 kB\n");
  root.write("proc/self/cgroup",
             "5:cpuset:/docker/a\n4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n");
  root.write("proc/self/mountinfo",
             "36 32 0:33 /docker/a /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
             "37 32 0:34 /docker/a /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  const os::Host host(root.path());
  CHECK(host.free_memory() == 8'192'000'000);

  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "4000\n");
  root.write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n");
  root.write("sys/fs/cgroup/memory/memory.oom_control",
             "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  CHECK(host.free_memory() == 1500);
  CHECK(host.usable_cores() == 1);
  CHECK(host.oom_kills() == 2);
}

TEST_CASE("cgroup v1: the limit of an ancestor that the container cannot see counts") {
  if (os::this_system() != os::System::gnu_linux) SKIP("Only Linux has cgroups.");
  const ScratchFolder root;
  root.write("proc/meminfo", "MemAvailable:    8000000 kB\n");
  root.write("proc/self/cgroup", "4:memory:/ecs/task/app/job\n");
  root.write("proc/self/mountinfo",
             "36 32 0:33 /ecs/task/app /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
  const auto write_group = [&](const char* group, int64_t own, int64_t least, int64_t used) {
    const std::string stem = cat({"sys/fs/cgroup/memory/", group, "memory."});
    root.write(stem + "limit_in_bytes", cat({own, "\n"}));
    root.write(stem + "usage_in_bytes", cat({used, "\n"}));
    root.write(stem + "stat", cat({"hierarchical_memory_limit ", least,
                                   "\nhierarchical_memsw_limit 1\ntotal_active_file 100\n"}));
  };
  constexpr int64_t kNone = 9223372036854771712;
  const os::Host host(root.path());
  write_group("", kNone, kNone, 4000);
  write_group("job/", kNone, kNone, 1000);
  CHECK(host.free_memory() == 8'192'000'000);

  write_group("", kNone, 9000, 4000);
  write_group("job/", kNone, 9000, 1000);
  CHECK(host.free_memory() == 5100);

  write_group("job/", 2000, 2000, 1000);
  CHECK(host.free_memory() == 1100);
}

TEST_CASE("this machine has memory and cores") {
  const os::Host host;
  CHECK(host.free_memory() > 100 << 20);
  CHECK(host.free_memory() < int64_t{1} << 46);
  CHECK(host.usable_cores() >= 1);
  CHECK(host.usable_cores() <= static_cast<int>(std::thread::hardware_concurrency()));
}
