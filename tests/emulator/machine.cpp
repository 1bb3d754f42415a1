#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
#include <utility>

#include "device_code.h"
#include "emulator.h"

namespace emulator {
namespace {

std::vector<std::string> listed_in(const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream text(value != nullptr ? value : "");
  std::vector<std::string> entries;
  for (std::string entry; std::getline(text, entry, ',');) entries.push_back(entry);
  return entries;
}

[[noreturn]] void hang() {
  for (;;) ::pause();
}

// The real runtime unloads itself at some point after main(). A thread's objects are destroyed
// before any static one, so this is the earliest such point.
bool has_unloaded = false;
struct Unloader {
  ~Unloader() { has_unloaded = ::gettid() == ::getpid(); }
};

Counts* map_counts() {
  const char* path = std::getenv("FERRY_EMULATED_COUNTS");
  if (path == nullptr) return new Counts{};
  const int file = ::open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0 || ::ftruncate(file, sizeof(Counts)) != 0) std::abort();
  void* mapping = ::mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  ::close(file);
  return static_cast<Counts*>(mapping);
}

}  // namespace

Machine::Machine() {
  std::vector<Gpu> all;
  for (const std::string& entry : listed_in("FERRY_EMULATED_GPUS")) {
    double mebibytes = 0;
    int major = 8;
    int minor = 0;
    // NOLINTNEXTLINE: only tests write these numbers
    if (std::sscanf(entry.c_str(), "%lf:%d.%d", &mebibytes, &major, &minor) < 1) break;
    all.push_back({static_cast<int>(all.size()), 10 * major + minor,
                   static_cast<int64_t>(mebibytes * (1 << 20))});
  }
  if (std::getenv("CUDA_VISIBLE_DEVICES") == nullptr) gpus = all;
  // The list ends at its first invalid entry.
  for (const std::string& entry : listed_in("CUDA_VISIBLE_DEVICES")) {
    const auto found = std::find_if(all.begin(), all.end(), [&](const Gpu& gpu) {
      return std::to_string(gpu.physical_index) == entry;
    });
    if (found == all.end()) break;
    gpus.push_back(*found);
  }
}

Machine& machine() {
  static Machine& only = *new Machine;
  if (has_unloaded) {
    std::fputs("CUDA was called after main() had ended.\n", stderr);
    std::abort();
  }
  thread_local const Unloader unloader;
  return only;
}

Counts& counts() {
  static Counts& only = *map_counts();
  return only;
}

std::optional<int64_t> injected(std::string_view name) {
  for (const std::string& entry : listed_in("FERRY_EMULATED_FAULT")) {
    const size_t colon = entry.find(':');
    if (entry.substr(0, colon) == name)
      return colon == std::string::npos ? -1 : std::stoll(entry.substr(colon + 1));
  }
  return std::nullopt;
}

cudaError_t start_driver() {
  if (injected("start-hang")) hang();
  if (injected("start-crash")) std::raise(SIGSEGV);
  if (injected("no-driver") || injected("old-driver")) return cudaErrorInsufficientDriver;
  if (injected("stub-driver")) return cudaErrorStubLibrary;
  if (injected("mismatched-driver")) return cudaErrorSystemDriverMismatch;
  if (injected("no-fabric")) return cudaErrorSystemNotReady;
  return machine().gpus.empty() ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t start_context() {
  Machine& m = machine();
  if (m.has_context) return m.sticky;
  if (const cudaError_t error = start_driver()) return error;
  const Gpu& gpu = m.gpus[m.current];
  const auto strikes = [&](const char* fault) {
    return injected(fault) == -1 || injected(fault) == gpu.physical_index;
  };
  if (strikes("context-hang")) hang();
  if (strikes("busy") || strikes("crowded")) return cudaErrorDevicesUnavailable;
  if (gpu.capacity == 0) return cudaErrorMemoryAllocation;
  if (injected("older-minor")) return cudaErrorCallRequiresNewerDriver;
  static const std::string host_memory(injected("host").value_or(0) << 20, 'x');
  m.has_context = true;
  return m.sticky;
}

cudaError_t load_kernels() {
  constexpr int kBuilt[] = {__CUDA_ARCH_LIST__};
  Machine& m = machine();
  m.has_launched = true;
  ++counts().launches;
  if (std::exchange(m.must_refuse_launch, false)) return cudaErrorMemoryAllocation;
  const int capability = m.gpus[m.current].capability;
  for (const int built : kBuilt) {
    if (built / 100 == capability / 10 && built / 10 <= capability) return cudaSuccess;
  }
  if (capability < std::end(kBuilt)[-1] / 10) return cudaErrorNoKernelImageForDevice;
  [[maybe_unused]] static const unsigned compiled =
      ::sleep(std::max<int64_t>(injected("compile").value_or(0), 0));
  return cudaSuccess;
}

bool has_room_for_library() {
  const Gpu& gpu = machine().gpus[machine().current];
  return gpu.capacity - gpu.taken >= injected("library").value_or(0) << 20;
}

float wrongness_of_product(int64_t rows, int64_t depth, bool rounds) {
  const bool is_wrong = (injected("wrong-product") == depth || injected("wrong-rows") == rows ||
                         (rounds && injected("wrong-rounded"))) &&
                        machine().batches >= injected("wrong-from").value_or(0);
  return is_wrong ? 1 + static_cast<float>(injected("wrong-by").value_or(10)) / 100 : 1;
}

std::function<void()> note_upload() {
  Machine& m = machine();
  if (!std::exchange(m.has_launched, false)) return [] {};
  const int64_t batch = ++m.batches;
  m.must_refuse_launch =
      injected("oom") == batch || injected("oom-from").value_or(INT64_MAX) <= batch;
  if (batch == 1 && injected("taken")) m.gpus[m.current].capacity -= *injected("taken") << 20;
  if (injected("fault") == batch) return [] { machine().sticky = cudaErrorIllegalAddress; };
  if (injected("crash") == batch) return [] { ::kill(::getpid(), SIGABRT); };
  if (injected("hang") == batch) return hang;
  return [] {};
}

}  // namespace emulator

// The most device memory that was held since the last call.
extern "C" __attribute__((visibility("default"))) int64_t ferry_emulated_peak() {
  emulator::Machine& m = emulator::machine();
  return std::exchange(m.peak, m.gpus.empty() ? 0 : m.gpus[m.current].taken);
}

extern "C" __attribute__((visibility("default"))) emulator::Counts* ferry_emulated_counts() {
  return &emulator::counts();
}
