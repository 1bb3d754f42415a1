// One GPU in use: its streams, its events and cuBLAS.
#pragma once

#include <optional>

#include "blas.cuh"
#include "elementwise.cuh"
#include "optimizer.cuh"

namespace ferry::plugin {

class Context {
 public:
  // The GPU must be the thread's current one.
  explicit Context(int index) {
    int major = 0;
    check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, index));
    // A kernel goes first, since cuBLAS would report a missing architecture less clearly.
    const DeviceMemory trial = make_memory(kTrialBytes);
    try_kernel(static_cast<float*>(trial.get()));

    blas_.emplace(major, compute());
    try_product(static_cast<float*>(trial.get()));
  }

  cudaStream_t compute() const { return compute_.get(); }

  // Beside the launches, and in no order with them.
  void copy(void* target, const void* source, size_t bytes, cudaMemcpyKind kind) const {
    check(cudaMemcpyAsync(target, source, bytes, kind, copies_.get()));
    drain(copies_.get());
  }

  void upload(void* target, const void* pinned, size_t bytes) const {
    check(cudaMemcpyAsync(target, pinned, bytes, cudaMemcpyHostToDevice, copies_.get()));
    order(copies_.get(), compute());
  }

  void download(int slot, void* pinned, const void* source, size_t bytes) const {
    order(compute(), downloads_.get());
    check(cudaMemcpyAsync(pinned, source, bytes, cudaMemcpyDeviceToHost, downloads_.get()));
    check(cudaEventRecord(done_[slot].get(), downloads_.get()));
  }

  void wait(int slot) const { wait_for(done_[slot]); }

  // False if a result is not finite.
  bool update(const FerryUpdate* updates, int count) {
    if (!spoilt_) spoilt_ = make_memory(sizeof(int));
    int* is_spoilt = static_cast<int*>(spoilt_.get());
    check(cudaMemsetAsync(is_spoilt, 0, sizeof *is_spoilt, compute()));
    for (int i = 0; i < count; ++i) launch(updates[i], is_spoilt, compute());
    return result_at(is_spoilt) == 0;
  }

  Blas& blas() { return *blas_; }

 private:
  static constexpr size_t kTrialBytes = 8 * sizeof(float);

  // A wait is for the event as last recorded, so one event serves every ordering.
  void order(cudaStream_t first, cudaStream_t second) const {
    check(cudaEventRecord(marker_.get(), first));
    check(cudaStreamWaitEvent(second, marker_.get(), 0));
  }

  void drain(cudaStream_t stream) const {
    check(cudaEventRecord(marker_.get(), stream));
    wait_for(marker_);
  }

  template <class T>
  T result_at(const T* address) const {
    drain(compute());
    T value{};
    copy(&value, address, sizeof value, cudaMemcpyDeviceToHost);
    return value;
  }

  void expect(const float* result, float expected) const {
    if (result_at(result) != expected)
      fail(FERRY_FAULT, "CUDA", cudaErrorUnknown, "a trial computation gave a wrong answer");
  }

  void try_kernel(float* memory) const {
    FerryMap fill{{FERRY_COPY, 0, 0}, 1, {4}, {}, {memory, FERRY_FLOAT32, 0, 0, {1}}};
    fill.inputs[0].real = 3;
    launch(fill, compute());
    expect(memory + 3, 3);
  }

  void try_product(float* threes) {
    const FerryMatrices square{threes, 0, 2, 0};
    blas_->multiply({2, 2, 2, 1, 1, 0, square, square, {threes + 4, 0, 2, 0}, 0, 0, {}});
    expect(threes + 7, 18);
  }

  Stream copies_ = make_stream();
  Stream compute_ = make_stream();
  Stream downloads_ = make_stream();
  Event marker_ = make_event();
  Event done_[FERRY_SLOTS] = {make_event(), make_event()};
  DeviceMemory spoilt_;  // an update's flag
  std::optional<Blas> blas_;
};

}  // namespace ferry::plugin

struct FerryContext : ferry::plugin::Context {
  using Context::Context;
};
