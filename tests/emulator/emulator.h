// The parts of the emulator. docs/gpu.md says what it catches, and lists its settings.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "counts.h"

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
  bool sleeps = false;  // in waits for a stream or for the device
  int64_t batches = 0;
  bool has_launched = true;  // since the last batch began
  int64_t peak = 0;
  bool must_refuse_launch = false;
};

Machine& machine();

// The number after `name` in FERRY_EMULATED_FAULT, or -1 if it has none. Nothing if it is absent.
std::optional<int64_t> injected(std::string_view name);

cudaError_t start_driver();
cudaError_t start_context();

// Call once for each launch, which it counts.
cudaError_t load_kernels();

// For cuBLAS and cuBLASLt: whether there is memory for a handle, and the factor by which a product
// is to be wrong, or 1. It `rounds` if it takes its operands in less than float32.
bool has_room_for_library();
float wrongness_of_product(int64_t rows, int64_t depth, bool rounds);

// For each upload from pinned memory. The first since a launch begins a batch, and then this gives
// whatever fault is due as work for the stream.
std::function<void()> note_upload();

// They lie in the file that FERRY_EMULATED_COUNTS names, if it is set.
Counts& counts();

// memory.cpp
bool is_device_range(const void* start, size_t bytes);
bool is_pinned_range(const void* start, size_t bytes);

// Device memory can be touched only inside this. A bad access there is a sticky error.
void on_device(const std::function<void()>& work);

// runtime.cpp: a stream's work waits until something synchronises with it.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
cudaError_t finish_all();

// threads.cpp
void run_grid(dim3 grid, dim3 shape, const std::function<void()>& thread);

}  // namespace emulator
