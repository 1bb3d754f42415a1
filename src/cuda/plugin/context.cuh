// One GPU in use: its streams, its events and cuBLAS.
#pragma once

#include <memory>

#include "elementwise.cuh"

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
using Blas = std::unique_ptr<cublasContext, Destroyer<cublasDestroy>>;
using DeviceMemory = std::unique_ptr<void, Destroyer<cudaFree>>;

inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

inline Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  return Event(event);
}

inline DeviceMemory make_memory(size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return DeviceMemory(memory);
}

class Context {
 public:
  // The GPU must be the thread's current one.
  explicit Context(int index) {
    int major = 0;
    check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, index));
    // A kernel goes first, since cuBLAS would report a missing architecture less clearly.
    const DeviceMemory trial = make_memory(kTrialBytes);
    try_kernel(static_cast<float*>(trial.get()));

    // The sizes that cuBLAS's manual recommends. With its workspace given, a product allocates
    // nothing.
    const size_t workspace_bytes = size_t{major >= 9 ? 32U : 4U} << 20;
    workspace_ = make_memory(workspace_bytes);
    cublasHandle_t blas = nullptr;
    check(cublasCreate(&blas));
    blas_.reset(blas);
    check(cublasSetStream(blas, compute()));  // which resets the workspace
    check(cublasSetWorkspace(blas, workspace_.get(), workspace_bytes));
    try_product(static_cast<float*>(trial.get()));
  }

  cudaStream_t compute() const { return compute_.get(); }

  void copy_and_wait(void* target, const void* source, size_t bytes, cudaMemcpyKind kind) const {
    check(cudaMemcpyAsync(target, source, bytes, kind, compute()));
    check(cudaStreamSynchronize(compute()));
  }

  void upload(void* target, const void* pinned, size_t bytes) const {
    check(cudaMemcpyAsync(target, pinned, bytes, cudaMemcpyHostToDevice, uploads_.get()));
    order(uploads_.get(), compute());
  }

  void download(int slot, void* pinned, const void* source, size_t bytes) const {
    order(compute(), downloads_.get());
    check(cudaMemcpyAsync(pinned, source, bytes, cudaMemcpyDeviceToHost, downloads_.get()));
    check(cudaEventRecord(done_[slot].get(), downloads_.get()));
  }

  void wait(int slot) const { check(cudaEventSynchronize(done_[slot].get())); }

  // cuBLAS is column-major, so it is asked for the transpose: c' = b' a'.
  void multiply(const FerryProduct& p) const {
    const auto operation = [](const FerryMatrices& x) {
      return x.transposed != 0 ? CUBLAS_OP_T : CUBLAS_OP_N;
    };
    const auto narrow = [](int64_t size) {
      if (size > INT32_MAX) check(CUBLAS_STATUS_INVALID_VALUE);
      return static_cast<int>(size);
    };
    const float zero = 0;
    check(cublasSetMathMode(blas_.get(),
                            p.tf32 != 0 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH));
    if (p.batch == 1) {
      return check(cublasSgemm(blas_.get(), operation(p.b), operation(p.a), narrow(p.n),
                               narrow(p.m), narrow(p.k), &p.alpha, p.b.data, narrow(p.b.row_stride),
                               p.a.data, narrow(p.a.row_stride), &zero, p.c.data,
                               narrow(p.c.row_stride)));
    }
    check(cublasSgemmStridedBatched(blas_.get(), operation(p.b), operation(p.a), narrow(p.n),
                                    narrow(p.m), narrow(p.k), &p.alpha, p.b.data,
                                    narrow(p.b.row_stride), p.b.batch_stride, p.a.data,
                                    narrow(p.a.row_stride), p.a.batch_stride, &zero, p.c.data,
                                    narrow(p.c.row_stride), p.c.batch_stride, narrow(p.batch)));
  }

 private:
  static constexpr size_t kTrialBytes = 8 * sizeof(float);

  // A wait is for the event as last recorded, so one event serves every ordering.
  void order(cudaStream_t first, cudaStream_t second) const {
    check(cudaEventRecord(marker_.get(), first));
    check(cudaStreamWaitEvent(second, marker_.get(), 0));
  }

  void expect(const float* result, float expected) const {
    float value = 0;
    copy_and_wait(&value, result, sizeof value, cudaMemcpyDeviceToHost);
    if (value != expected)
      fail(FERRY_FAULT, "CUDA", cudaErrorUnknown, "a trial computation gave a wrong answer");
  }

  void try_kernel(float* memory) const {
    FerryMap fill{{FERRY_COPY, 0, 0}, 1, {4}, {}, {memory, FERRY_FLOAT32, 0, 0, {1}}};
    fill.inputs[0].real = 3;
    launch(fill, compute());
    expect(memory + 3, 3);
  }

  void try_product(float* threes) const {
    const FerryMatrices square{threes, 0, 2, 0};
    multiply({2, 2, 2, 1, 1, 0, square, square, {threes + 4, 0, 2, 0}});
    expect(threes + 7, 18);
  }

  Stream uploads_ = make_stream();
  Stream compute_ = make_stream();
  Stream downloads_ = make_stream();
  Event marker_ = make_event();
  Event done_[FERRY_SLOTS] = {make_event(), make_event()};
  DeviceMemory workspace_;
  Blas blas_;
};

}  // namespace ferry::plugin
