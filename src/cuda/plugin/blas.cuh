// Products, by cuBLAS.
#pragma once

#include "handles.cuh"
#include "launches.h"

namespace ferry::plugin {

class Blas {
 public:
  Blas(int major, cudaStream_t stream) {
    // The sizes that cuBLAS's manual recommends. With its workspace given, a product allocates
    // nothing.
    const size_t workspace_bytes = size_t{major >= 9 ? 32U : 4U} << 20;
    workspace_ = make_memory(workspace_bytes);
    cublasHandle_t blas = nullptr;
    check(cublasCreate(&blas));
    blas_.reset(blas);
    check(cublasSetStream(blas, stream));  // which resets the workspace
    check(cublasSetWorkspace(blas, workspace_.get(), workspace_bytes));
  }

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
  DeviceMemory workspace_;
  std::unique_ptr<cublasContext, Destroyer<cublasDestroy>> blas_;
};

}  // namespace ferry::plugin
