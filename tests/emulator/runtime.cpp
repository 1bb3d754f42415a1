// Devices, streams, events and launches. Work runs as late as CUDA's rules allow, so that a missing
// wait gives a wrong answer every time.
#include <algorithm>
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
  bool sleeps = false;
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

void count_wait(bool sleeps) { counts().busy_waits += sleeps ? 0 : 1; }

void count_copy(bool up, bool pinned, size_t bytes, cudaStream_t stream) {
  Counts& all = counts();
  const auto amount = static_cast<double>(bytes);
  (up       ? pinned ? all.pinned_up : all.pageable_up
   : pinned ? all.pinned_down
            : all.pageable_down) += amount;
  const auto is_at_work = [&](cudaStream_t other) {
    return other != stream && !other->queue.empty();
  };
  if (up && std::any_of(streams.begin(), streams.end(), is_at_work)) all.overlapped_up += amount;
}

}  // namespace

cudaError_t finish_all() {
  for (cudaStream_t stream : streams) run_to({stream, stream->end()});
  return machine().sticky;
}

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
  *version = emulator::injected("no-driver")     ? 0
             : emulator::injected("older-minor") ? CUDART_VERSION / 1000 * 1000
             : emulator::injected("old-driver")  ? 11040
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
  if (attribute == cudaDevAttrComputeMode) {
    *value = emulator::injected("busy") ? cudaComputeModeExclusiveProcess : cudaComputeModeDefault;
    return cudaSuccess;
  }
  *value = properties.major;
  return attribute == cudaDevAttrComputeCapabilityMajor ? cudaSuccess : cudaErrorNotSupported;
}

cudaError_t cudaSetDevice(int index) {
  cudaDeviceProp properties{};
  if (const cudaError_t error = cudaGetDeviceProperties(&properties, index)) return error;
  if (std::exchange(machine().current, index) != index) machine().has_context = false;
  return emulator::start_context();
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  if ((flags & ~cudaDeviceMask) != 0) return machine().last_error = cudaErrorInvalidValue;
  machine().sleeps = (flags & cudaDeviceScheduleMask) == cudaDeviceScheduleBlockingSync;
  return emulator::start_context();
}

cudaError_t cudaDeviceReset() {
  machine().has_context = machine().sleeps = false;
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
  const cudaError_t pending = emulator::finish_all();
  emulator::streams.erase(stream);
  delete stream;
  return pending;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  emulator::count_wait(machine().sleeps);
  return emulator::streams.count(stream) > 0 ? emulator::run_to({stream, stream->end()})
                                             : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaDeviceSynchronize() {
  emulator::count_wait(machine().sleeps);
  return emulator::finish_all();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  if (const cudaError_t error = emulator::start_context()) return error;
  *event = new CUevent_st{nullptr, 0, (flags & cudaEventBlockingSync) != 0};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return machine().sticky;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (emulator::streams.count(stream) == 0) return cudaErrorInvalidResourceHandle;
  *event = {stream, stream->end(), event->sleeps};
  return machine().sticky;
}

// Asking makes no work run, so a program that only polls never ends.
cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (machine().sticky != cudaSuccess) return machine().sticky;
  const bool is_done = event->stream == nullptr || event->stream->done >= event->position;
  return is_done ? cudaSuccess : machine().last_error = cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  emulator::count_wait(event->sleeps);
  return emulator::run_to(*event);
}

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
  emulator::count_copy(up, pinned, bytes, stream);
  if (up && !pinned) {
    return emulator::enqueue(stream,
                             [target, copy = std::string(static_cast<const char*>(source), bytes)] {
                               copy.copy(static_cast<char*>(target), copy.size());
                             });
  }
  if (const cudaError_t error =
          up ? emulator::enqueue(stream, emulator::note_upload()) : cudaSuccess)
    return error;
  if (const cudaError_t error =
          emulator::enqueue(stream, [=] { std::memcpy(target, source, bytes); }))
    return error;
  return pinned ? cudaSuccess : cudaStreamSynchronize(stream);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
