// Owners of what CUDA hands out.
#pragma once

#include <chrono>
#include <memory>

#include "errors.cuh"

namespace ferry::plugin {

// A failure to destroy can only follow a fault that has been reported already.
template <auto Destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle* handle) const {
    static_cast<void>(Destroy(handle));
  }
};

using Stream = std::unique_ptr<CUstream_st, Destroyer<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Destroyer<cudaEventDestroy>>;
using DeviceMemory = std::unique_ptr<void, Destroyer<cudaFree>>;

inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

inline Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync));
  return Event(event);
}

// Waking costs more than a short copy or a small model's run, so this polls for as long as the
// worker's channel does before it sleeps.
inline void wait_for(const Event& event) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point awake_until = Clock::now() + std::chrono::microseconds(200);
  cudaError_t state = cudaEventQuery(event.get());
  while (state == cudaErrorNotReady && Clock::now() < awake_until)
    state = cudaEventQuery(event.get());
  static_cast<void>(cudaGetLastError());  // which "not ready" may have set
  check(state == cudaErrorNotReady ? cudaEventSynchronize(event.get()) : state);
}

inline DeviceMemory make_memory(size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return DeviceMemory(memory);
}

}  // namespace ferry::plugin
