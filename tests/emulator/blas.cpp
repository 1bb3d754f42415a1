// cuBLAS's single-precision product, with the checks on arguments that its manual lists.
#include <cublas_v2.h>

#include <algorithm>
#include <cstring>

#include "emulator.h"

struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
  bool has_workspace = false;
};

namespace emulator {
namespace {

// Column-major, before any transposition.
struct Operand {
  const float* data;
  bool transposed;
  int64_t leading;
  int64_t batch_stride;

  float at(int64_t batch, int64_t row, int64_t column) const {
    return data[batch * batch_stride +
                (transposed ? row * leading + column : column * leading + row)];
  }

  bool has_valid_leading(int64_t rows, int64_t columns) const {
    return leading >= std::max<int64_t>(transposed ? columns : rows, 1);
  }

  bool is_on_device(int64_t rows, int64_t columns, int64_t batches) const {
    if (transposed) std::swap(rows, columns);
    return rows * columns == 0 || is_device_range(data, 4 * ((batches - 1) * batch_stride +
                                                             (columns - 1) * leading + rows));
  }
};

// TF32 keeps ten bits of the fraction.
float rounded(float x, bool tf32) {
  uint32_t bits = 0;
  std::memcpy(&bits, &x, sizeof bits);
  if (tf32 && (bits & 0x7F800000U) != 0x7F800000U) bits = (bits + 0x1000U) & ~0x1FFFU;
  std::memcpy(&x, &bits, sizeof bits);
  return x;
}

constexpr int64_t kRows = 16;
constexpr int64_t kColumns = 4;
using Column = float __attribute__((vector_size(4 * kRows), aligned(4)));

#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
void multiply_panels(const float* a, const float* b, int64_t depth, float* tile) {
  Column sums[kColumns] = {};
  for (int64_t p = 0; p < depth; ++p) {
    Column column;
    std::memcpy(&column, a + p * kRows, sizeof column);
    for (int64_t j = 0; j < kColumns; ++j) sums[j] += column * b[p * kColumns + j];
  }
  std::memcpy(tile, sums, sizeof sums);
}

struct Gemm {
  int64_t m, n, k, batches;
  float alpha, beta;
  Operand a, b, c;
  bool tf32;

  void run(int64_t batch) const {
    std::vector<float> left((m + kRows - 1) / kRows * kRows * k);
    for (int64_t i = 0; i < m; ++i) {
      for (int64_t p = 0; p < k; ++p)
        left[(i / kRows * k + p) * kRows + i % kRows] = rounded(a.at(batch, i, p), tf32);
    }
    std::vector<float> right(kColumns * k);
    for (int64_t first = 0; first < n; first += kColumns) {
      const int64_t columns = std::min(kColumns, n - first);
      for (int64_t j = 0; j < columns; ++j) {
        for (int64_t p = 0; p < k; ++p)
          right[p * kColumns + j] = rounded(b.at(batch, p, first + j), tf32);
      }
      for (int64_t top = 0; top < m; top += kRows) {
        float tile[kColumns * kRows];
        multiply_panels(left.data() + top * k, right.data(), k, tile);
        for (int64_t j = 0; j < columns; ++j) {
          float* y =
              const_cast<float*>(c.data) + batch * c.batch_stride + (first + j) * c.leading + top;
          for (int64_t i = 0; i < std::min(kRows, m - top); ++i)
            y[i] = alpha * tile[j * kRows + i] + (beta == 0 ? 0 : beta * y[i]);
        }
      }
    }
  }
};

}  // namespace
}  // namespace emulator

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

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math) {
  handle->math = math;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_ALLOC_FAILED ? "out of memory" : "an emulated failure";
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t a_operation,
                                         cublasOperation_t b_operation, int m, int n, int k,
                                         const float* alpha, const float* a, int lda,
                                         long long a_stride, const float* b, int ldb,
                                         long long b_stride, const float* beta, float* c, int ldc,
                                         long long c_stride, int batches) {
  using namespace emulator;
  const float wrongness = wrongness_of_product(n, k, handle->math == CUBLAS_TF32_TENSOR_OP_MATH);
  const Gemm gemm{m,
                  n,
                  k,
                  batches,
                  *alpha * wrongness,
                  *beta,
                  {a, a_operation != CUBLAS_OP_N, lda, a_stride},
                  {b, b_operation != CUBLAS_OP_N, ldb, b_stride},
                  {c, false, ldc, c_stride},
                  handle->math == CUBLAS_TF32_TENSOR_OP_MATH};
  if (std::min({m, n, k, batches}) < 0 || !gemm.a.has_valid_leading(m, k) ||
      !gemm.b.has_valid_leading(k, n) || !gemm.c.has_valid_leading(m, n))
    return CUBLAS_STATUS_INVALID_VALUE;
  if (m == 0 || n == 0 || batches == 0) return CUBLAS_STATUS_SUCCESS;
  // The real one would allocate a workspace that no plan counts, and would trip on a stale error.
  if (!handle->has_workspace || cudaGetLastError() != cudaSuccess)
    return CUBLAS_STATUS_EXECUTION_FAILED;
  if (const cudaError_t error = load_kernels())
    return error == cudaErrorMemoryAllocation
               ? static_cast<cublasStatus_t>(
                     injected("blas-status").value_or(CUBLAS_STATUS_ALLOC_FAILED))
               : CUBLAS_STATUS_ARCH_MISMATCH;
  const cudaError_t queued = enqueue(handle->stream, [gemm] {
    if (!gemm.a.is_on_device(gemm.m, gemm.k, gemm.batches) ||
        !gemm.b.is_on_device(gemm.k, gemm.n, gemm.batches) ||
        !gemm.c.is_on_device(gemm.m, gemm.n, gemm.batches)) {
      machine().sticky = cudaErrorIllegalAddress;
      return;
    }
    for (int64_t batch = 0; batch < gemm.batches; ++batch) gemm.run(batch);
  });
  return queued == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t a_operation,
                           cublasOperation_t b_operation, int m, int n, int k, const float* alpha,
                           const float* a, int lda, const float* b, int ldb, const float* beta,
                           float* c, int ldc) {
  return cublasSgemmStridedBatched(handle, a_operation, b_operation, m, n, k, alpha, a, lda, 0, b,
                                   ldb, 0, beta, c, ldc, 0, 1);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
