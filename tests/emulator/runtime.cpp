// Devices, streams, events and launches. Work runs as late as CUDA's rules allow, so that a missing
// wait gives a wrong answer every time.
#include <cstdio>
#include <cstring>
#include <deque>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "device_code.h"
#include "emulator.h"

using emulator::machine;

struct CUstream_st {
  std::deque<std::function<void()>> queue;
  int64_t done = 0;

  int64_t end() const { return done + static_cast<int64_t>(queue.size()); }

  void run_to(int64_t position) {
    for (; done < position; ++done, queue.pop_front()) {
      if (machine().sticky == cudaSuccess) queue.front()();
    }
  }
};

struct CUevent_st {
  cudaStream_t stream = nullptr;
  int64_t position = 0;
};

namespace emulator {
namespace {

auto& streams = *new std::set<cudaStream_t>;

cudaError_t run_to(const CUevent_st& point) {
  if (point.stream != nullptr && point.stream->done < point.position &&
      machine().sticky == cudaSuccess)
    on_device([&] { point.stream->run_to(point.position); });
  return machine().sticky;
}

}  // namespace

// The default stream is refused: the plug-in must never use it, since its own do not wait for it.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (const cudaError_t error = start_context()) return error;
  if (streams.count(stream) == 0) return cudaErrorInvalidResourceHandle;
  stream->queue.push_back(std::move(work));
  return cudaSuccess;
}

cudaError_t launch(dim3 grid, dim3 block, cudaStream_t stream, std::function<void()> thread) {
  if (const cudaError_t error = start_context()) return error;
  const uint64_t threads = uint64_t{block.x} * block.y * block.z;
  if (threads == 0 || threads > 1024 || grid.x == 0 || grid.y == 0 || grid.z == 0 ||
      grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535)
    return machine().last_error = cudaErrorInvalidConfiguration;
  if (const cudaError_t error = load_kernels()) return machine().last_error = error;
  return enqueue(stream, [grid, block, body = std::move(thread)] { run_grid(grid, block, body); });
}

}  // namespace emulator

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaDriverGetVersion(int* version) {
  *version = emulator::injected("no-driver")    ? 0
             : emulator::injected("old-driver") ? 11040
                                                : CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (const cudaError_t error = emulator::start_driver()) return error;
  *count = static_cast<int>(machine().gpus.size());
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int index) {
  if (const cudaError_t error = emulator::start_driver()) return error;
  if (static_cast<size_t>(index) >= machine().gpus.size()) return cudaErrorInvalidDevice;
  const emulator::Gpu& gpu = machine().gpus[index];
  *properties = {};
  std::snprintf(properties->name, sizeof properties->name, "Emulated GPU %c",
                'A' + gpu.physical_index);
  properties->major = gpu.capability / 10;
  properties->minor = gpu.capability % 10;
  properties->totalGlobalMem = gpu.capacity;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int index) {
  cudaDeviceProp properties{};
  if (const cudaError_t error = cudaGetDeviceProperties(&properties, index)) return error;
  *value = properties.major;
  return attribute == cudaDevAttrComputeCapabilityMajor ? cudaSuccess : cudaErrorNotSupported;
}

cudaError_t cudaSetDevice(int index) {
  cudaDeviceProp properties{};
  if (const cudaError_t error = cudaGetDeviceProperties(&properties, index)) return error;
  if (std::exchange(machine().current, index) != index) machine().has_context = false;
  return emulator::start_context();
}

cudaError_t cudaDeviceReset() {
  machine().has_context = false;
  return machine().sticky;
}

cudaError_t cudaGetLastError() {
  const cudaError_t error = std::exchange(machine().last_error, cudaSuccess);
  return machine().sticky != cudaSuccess ? machine().sticky : error;
}

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorIllegalAddress: return "an illegal memory access";
    case cudaErrorMisalignedAddress: return "a misaligned address";
    default: return "an emulated failure";
  }
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  if (const cudaError_t error = emulator::start_context()) return error;
  emulator::streams.insert(*stream = new CUstream_st);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const cudaError_t pending = cudaDeviceSynchronize();
  emulator::streams.erase(stream);
  delete stream;
  return pending;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return emulator::streams.count(stream) > 0 ? emulator::run_to({stream, stream->end()})
                                             : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaDeviceSynchronize() {
  for (cudaStream_t stream : emulator::streams) cudaStreamSynchronize(stream);
  return machine().sticky;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  if (const cudaError_t error = emulator::start_context()) return error;
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return machine().sticky;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (emulator::streams.count(stream) == 0) return cudaErrorInvalidResourceHandle;
  *event = {stream, stream->end()};
  return machine().sticky;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return emulator::run_to(*event); }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return emulator::enqueue(stream, [point = *event] {
    if (point.stream != nullptr) point.stream->run_to(point.position);
  });
}

// As with CUDA, pageable memory is read at once, and written before the call returns.
cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const bool up = kind == cudaMemcpyHostToDevice;
  const void* host = up ? source : target;
  if ((!up && kind != cudaMemcpyDeviceToHost) ||
      !emulator::is_device_range(up ? target : source, bytes) ||
      emulator::is_device_range(host, 1) ||
      emulator::is_pinned_range(host, 1) != emulator::is_pinned_range(host, bytes)) {
    return cudaErrorInvalidValue;
  }
  const bool pinned = emulator::is_pinned_range(host, bytes);
  if (up && !pinned) {
    return emulator::enqueue(stream,
                             [target, copy = std::string(static_cast<const char*>(source), bytes)] {
                               copy.copy(static_cast<char*>(target), copy.size());
                             });
  }
  if (const cudaError_t error =
          up ? emulator::enqueue(stream, emulator::begin_batch()) : cudaSuccess)
    return error;
  if (const cudaError_t error =
          emulator::enqueue(stream, [=] { std::memcpy(target, source, bytes); }))
    return error;
  return pinned ? cudaSuccess : cudaStreamSynchronize(stream);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
