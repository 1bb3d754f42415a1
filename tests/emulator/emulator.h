// The parts of the emulator. docs/gpu.md says what it catches, and lists its settings.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

// For a function that uses __builtin_setjmp() or __builtin_longjmp(). GCC's callers would otherwise
// keep values in registers that the function itself seems to leave alone.
#ifdef __clang__
#define EMULATOR_JUMPS __attribute__((noinline))
#else
#define EMULATOR_JUMPS __attribute__((noipa))
#endif

namespace emulator {

// machine.cpp: the GPUs and the faults that the environment asks for.
struct Gpu {
  int physical_index;
  int capability;
  int64_t capacity;
  int64_t taken = 0;
};

struct Machine {
  Machine();

  std::vector<Gpu> gpus;  // the visible ones
  int current = 0;
  bool has_context = false;
  cudaError_t sticky = cudaSuccess;
  cudaError_t last_error = cudaSuccess;
  int64_t batches = 0;  // uploads from pinned memory so far
  int64_t peak = 0;
  bool must_refuse_launch = false;
};

Machine& machine();

// The number after `name` in FERRY_EMULATED_FAULT, or -1 if it has none. Nothing if it is absent.
std::optional<int64_t> injected(std::string_view name);

cudaError_t start_driver();
cudaError_t start_context();
cudaError_t load_kernels();

// Counts a batch, and gives whatever fault is due at it as work for the stream.
std::function<void()> begin_batch();

// memory.cpp
bool is_device_range(const void* start, size_t bytes);
bool is_pinned_range(const void* start, size_t bytes);

// Device memory can be touched only inside this. A bad access there is a sticky error.
void on_device(const std::function<void()>& work);

// runtime.cpp: a stream's work waits until something synchronises with it.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);

// threads.cpp
void run_grid(dim3 grid, dim3 shape, const std::function<void()>& thread);

}  // namespace emulator
