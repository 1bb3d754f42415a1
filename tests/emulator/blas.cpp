// cuBLAS's products, with the checks on arguments that its manual lists.
#include <cublas_v2.h>

#include "blas_product.h"

struct cublasContext {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
};

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  if (emulator::start_context() != cudaSuccess || !emulator::has_room_for_library())
    return CUBLAS_STATUS_NOT_INITIALIZED;
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  handle->has_workspace = false;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  handle->has_workspace = reinterpret_cast<uintptr_t>(workspace) % 256 == 0 &&
                          emulator::is_device_range(workspace, bytes);
  return handle->has_workspace ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_ALLOC_FAILED ? "out of memory" : "an emulated failure";
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t a_operation,
                                          cublasOperation_t b_operation, int m, int n, int k,
                                          const void* alpha, const void* a, cudaDataType a_type,
                                          int lda, long long a_stride, const void* b,
                                          cudaDataType b_type, int ldb, long long b_stride,
                                          const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batches,
                                          cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  if (alpha == nullptr || beta == nullptr) return CUBLAS_STATUS_INVALID_VALUE;
  if (algorithm != CUBLAS_GEMM_DEFAULT) return CUBLAS_STATUS_NOT_SUPPORTED;
  // The real one would allocate a workspace that no plan counts.
  if (!handle->has_workspace) return CUBLAS_STATUS_EXECUTION_FAILED;
  const emulator::Operand result{c, c_type, false, ldc, c_stride};
  const emulator::Gemm gemm{m,
                            n,
                            k,
                            batches,
                            *static_cast<const float*>(alpha),
                            *static_cast<const float*>(beta),
                            {a, a_type, a_operation != CUBLAS_OP_N, lda, a_stride},
                            {b, b_type, b_operation != CUBLAS_OP_N, ldb, b_stride},
                            result,
                            result,
                            compute};
  return gemm.enqueue_on(handle->stream);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_operation,
                            cublasOperation_t b_operation, int m, int n, int k, const void* alpha,
                            const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c,
                            cudaDataType c_type, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, a_operation, b_operation, m, n, k, alpha, a, a_type,
                                    lda, 0, b, b_type, ldb, 0, beta, c, c_type, ldc, 0, 1, compute,
                                    algorithm);
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t a_operation,
                           cublasOperation_t b_operation, int m, int n, int k, const float* alpha,
                           const float* a, int lda, const float* b, int ldb, const float* beta,
                           float* c, int ldc) {
  return cublasGemmEx(handle, a_operation, b_operation, m, n, k, alpha, a, CUDA_R_32F, lda, b,
                      CUDA_R_32F, ldb, beta, c, CUDA_R_32F, ldc, CUBLAS_COMPUTE_32F,
                      CUBLAS_GEMM_DEFAULT);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
