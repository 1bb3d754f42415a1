// Products, by cuBLAS.
#pragma once

#include "blas_epilogues.cuh"
#include "elementwise.cuh"

namespace ferry::plugin {

class Blas {
 public:
  Blas(int major, cudaStream_t stream) : stream_(stream) {
    // The sizes that cuBLAS's manual recommends. With its workspace given, a product allocates
    // nothing.
    const size_t workspace_bytes = size_t{major >= 9 ? 32U : 4U} << 20;
    workspace_ = make_memory(workspace_bytes);
    cublasHandle_t blas = nullptr;
    check(cublasCreate(&blas));
    blas_.reset(blas);
    check(cublasSetStream(blas, stream));  // which resets the workspace
    check(cublasSetWorkspace(blas, workspace_.get(), workspace_bytes));
    fused_.emplace(stream, workspace_.get(), workspace_bytes);
  }

  // A kernel applies as much of the epilogue as the library does not.
  void multiply(const FerryProduct& p) {
    const std::optional<FerryEpilogue> left = fused_->multiply(p);
    if (!left) multiply_alone(p);
    const FerryEpilogue rest = left.value_or(p.epilogue);
    if (rest.scale == nullptr && rest.shift == nullptr && rest.residual == nullptr &&
        rest.activation.operation == FERRY_COPY)
      return;
    auto* c = static_cast<float*>(p.c.data);
    launch(FerryFinish{c, c, p.m, p.n, rest}, stream_);
  }

 private:
  // cuBLAS is column-major, so it is asked for the transpose: c' = b' a'.
  void multiply_alone(const FerryProduct& p) const {
    const auto narrow = [](int64_t size) {
      if (size > INT32_MAX) check(CUBLAS_STATUS_INVALID_VALUE);
      return static_cast<int>(size);
    };
    const cudaDataType type = factor_type(p);
    const float beta = p.adds != 0 ? 1 : 0;
    if (p.batch == 1) {
      return check(cublasGemmEx(blas_.get(), operation_on(p.b), operation_on(p.a), narrow(p.n),
                                narrow(p.m), narrow(p.k), &p.alpha, p.b.data, type,
                                narrow(p.b.row_stride), p.a.data, type, narrow(p.a.row_stride),
                                &beta, p.c.data, CUDA_R_32F, narrow(p.c.row_stride),
                                compute_type(p), CUBLAS_GEMM_DEFAULT));
    }
    check(cublasGemmStridedBatchedEx(blas_.get(), operation_on(p.b), operation_on(p.a), narrow(p.n),
                                     narrow(p.m), narrow(p.k), &p.alpha, p.b.data, type,
                                     narrow(p.b.row_stride), p.b.batch_stride, p.a.data, type,
                                     narrow(p.a.row_stride), p.a.batch_stride, &beta, p.c.data,
                                     CUDA_R_32F, narrow(p.c.row_stride), p.c.batch_stride,
                                     narrow(p.batch), compute_type(p), CUBLAS_GEMM_DEFAULT));
  }

  cudaStream_t stream_;
  DeviceMemory workspace_;  // which both libraries use, on the one stream
  std::unique_ptr<cublasContext, Destroyer<cublasDestroy>> blas_;
  std::optional<FusedProducts> fused_;
};

}  // namespace ferry::plugin
