// Each allocation ends within 15 bytes of a page that can never be touched, and starts as NaN.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>

#include "emulator.h"

namespace emulator {
namespace {

constexpr char kFill = -1;

constexpr size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

size_t page_bytes() { return static_cast<size_t>(::sysconf(_SC_PAGESIZE)); }

struct Allocation {
  char* pages;  // with a guard page on each side
  size_t page_span;
  size_t bytes;
  int64_t charged;
};

// By address. They are never destroyed, since a plug-in's user may free memory as it exits.
auto& device_allocations = *new std::map<const char*, Allocation>;
auto& pinned_allocations = *new std::map<const char*, Allocation>;
auto& registrations = *new std::map<const char*, Allocation>;

char* add_allocation(std::map<const char*, Allocation>& all, size_t bytes, int64_t charged,
                     int access) {
  const size_t span = round_up(bytes, page_bytes());
  void* mapping =
      ::mmap(nullptr, span + 2 * page_bytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  char* pages = static_cast<char*>(mapping) + page_bytes();
  ::mprotect(pages, span, PROT_READ | PROT_WRITE);
  std::memset(pages, kFill, span);
  ::mprotect(pages, span, access);
  char* start = pages + span - round_up(bytes, 16);
  all[start] = {pages, span, bytes, charged};
  return start;
}

cudaError_t remove_allocation(std::map<const char*, Allocation>& all, void* start) {
  if (start == nullptr) return cudaSuccess;
  const cudaError_t pending = finish_all();
  const auto found = all.find(static_cast<char*>(start));
  if (found == all.end()) return cudaErrorInvalidValue;
  machine().gpus[machine().current].taken -= found->second.charged;
  ::munmap(found->second.pages - page_bytes(), found->second.page_span + 2 * page_bytes());
  all.erase(found);
  return pending;
}

bool holds(const std::map<const char*, Allocation>& all, const void* address, size_t bytes) {
  const auto* start = static_cast<const char*>(address);
  auto found = all.upper_bound(start);
  if (found == all.begin()) return false;
  --found;
  return start + bytes <= found->first + found->second.bytes;
}

void set_access(int access) {
  for (const auto& entry : device_allocations)
    ::mprotect(entry.second.pages, entry.second.page_span, access);
}

bool are_margins_intact() {
  return std::all_of(device_allocations.begin(), device_allocations.end(), [](const auto& entry) {
    const auto untouched = [](const char* first, const char* last) {
      return std::all_of(first, last, [](char byte) { return byte == kFill; });
    };
    const Allocation& it = entry.second;
    return untouched(std::max<const char*>(it.pages, entry.first - 64), entry.first) &&
           untouched(entry.first + it.bytes, it.pages + it.page_span);
  });
}

void* escape[5];

// The compiler's check of alignment is a trap instruction.
void on_bad_access(int signal) {
  machine().sticky = signal == SIGSEGV ? cudaErrorIllegalAddress : cudaErrorMisalignedAddress;
  __builtin_longjmp(escape, 1);
}

EMULATOR_JUMPS void run_or_escape(const std::function<void()>& work) {
  if (__builtin_setjmp(escape) == 0) work();
}

}  // namespace

bool is_device_range(const void* start, size_t bytes) {
  return holds(device_allocations, start, bytes);
}
bool is_pinned_range(const void* start, size_t bytes) {
  return holds(pinned_allocations, start, bytes) || holds(registrations, start, bytes);
}

void on_device(const std::function<void()>& work) {
  constexpr int kSignals[] = {SIGSEGV, SIGILL, SIGTRAP};
  struct sigaction handler {};
  handler.sa_handler = on_bad_access;
  handler.sa_flags = SA_NODEFER;
  struct sigaction previous[std::size(kSignals)];
  for (size_t i = 0; i < std::size(kSignals); ++i) ::sigaction(kSignals[i], &handler, &previous[i]);
  set_access(PROT_READ | PROT_WRITE);
  run_or_escape(work);
  if (!are_margins_intact()) machine().sticky = cudaErrorIllegalAddress;
  set_access(PROT_NONE);
  for (size_t i = 0; i < std::size(kSignals); ++i) ::sigaction(kSignals[i], &previous[i], nullptr);
}

}  // namespace emulator

using emulator::machine;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaMalloc(void** memory, size_t bytes) {
  if (const cudaError_t error = emulator::start_context()) return error;
  emulator::Gpu& gpu = machine().gpus[machine().current];
  const auto charged =
      static_cast<int64_t>(emulator::round_up(bytes, bytes < 1 << 20 ? 512 : 2 << 20));
  *memory = charged > gpu.capacity - gpu.taken
                ? nullptr
                : emulator::add_allocation(emulator::device_allocations, bytes, charged, PROT_NONE);
  if (*memory == nullptr) return machine().last_error = cudaErrorMemoryAllocation;
  machine().peak = std::max(machine().peak, gpu.taken += charged);
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  if (const cudaError_t error = emulator::start_context()) return error;
  *memory =
      emulator::add_allocation(emulator::pinned_allocations, bytes, 0, PROT_READ | PROT_WRITE);
  return *memory != nullptr ? cudaSuccess : machine().last_error = cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void* memory) {
  return emulator::remove_allocation(emulator::device_allocations, memory);
}
cudaError_t cudaFreeHost(void* memory) {
  return emulator::remove_allocation(emulator::pinned_allocations, memory);
}

cudaError_t cudaHostRegister(void* memory, size_t bytes, unsigned flags) {
  using emulator::registrations;
  if (const cudaError_t error = emulator::start_context()) return error;
  auto* start = static_cast<char*>(memory);
  const auto next = registrations.lower_bound(start);
  if (const auto refusal = emulator::injected("no-pinning"))
    return machine().last_error = static_cast<cudaError_t>(*refusal);
  if (start == nullptr || bytes == 0 || flags != cudaHostRegisterDefault ||
      emulator::is_device_range(start, 1))
    return machine().last_error = cudaErrorInvalidValue;
  if (emulator::is_pinned_range(start, 1) ||
      (next != registrations.end() && next->first < start + bytes))
    return machine().last_error = cudaErrorHostMemoryAlreadyRegistered;
  registrations[start] = {start, bytes, bytes, 0};
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void* memory) {
  const cudaError_t pending = emulator::finish_all();
  return emulator::registrations.erase(static_cast<char*>(memory)) > 0
             ? pending
             : machine().last_error = cudaErrorHostMemoryNotRegistered;
}

cudaError_t cudaMemsetAsync(void* target, int value, size_t bytes, cudaStream_t stream) {
  if (!emulator::is_device_range(target, bytes)) return cudaErrorInvalidValue;
  return emulator::enqueue(stream, [=] { std::memset(target, value, bytes); });
}

cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
  if (const cudaError_t error = emulator::start_context()) return error;
  const emulator::Gpu& gpu = machine().gpus[machine().current];
  *available = std::max<int64_t>(gpu.capacity - gpu.taken, 0);
  *total = gpu.capacity;
  return cudaSuccess;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
