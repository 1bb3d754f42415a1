#include "blas_product.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace emulator {
namespace {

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

const std::vector<float>& values_of_halves() {
  static const std::vector<float> values = [] {
    std::vector<float> all(1 << 16);
    for (size_t bits = 0; bits < all.size(); ++bits)
      all[bits] = __half2float(__half_raw{static_cast<unsigned short>(bits)});
    return all;
  }();
  return values;
}

int64_t element_bytes(const Operand& x) { return x.type == CUDA_R_16F ? 2 : 4; }

int64_t place_in(const Operand& x, int64_t batch, int64_t row, int64_t column) {
  return batch * x.batch_stride +
         (x.transposed ? row * x.leading + column : column * x.leading + row);
}

bool has_valid_leading(const Operand& x, int64_t rows, int64_t columns) {
  return x.leading >= std::max<int64_t>(x.transposed ? columns : rows, 1);
}

bool is_on_device(const Operand& x, int64_t rows, int64_t columns, int64_t batches) {
  return rows * columns == 0 ||
         is_device_range(x.data,
                         element_bytes(x) * (place_in(x, batches - 1, rows - 1, columns - 1) + 1));
}

// The manual gives GELU by tanh, and does not say what ReLU makes of NaN.
float activated(float x, uint32_t activation, bool drops_nan) {
  if (activation == CUBLASLT_EPILOGUE_RELU) return x < 0 || (drops_nan && std::isnan(x)) ? 0 : x;
  if (activation != CUBLASLT_EPILOGUE_GELU) return x;
  return x / 2 * (1 + std::tanh(0.79788456F * (x + 0.044715F * x * x * x)));
}

void multiply(const Gemm& g, int64_t batch, bool drops_nan) {
  const int64_t m = g.m, n = g.n, k = g.k;
  const bool tf32 = g.compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  const float* halves = values_of_halves().data();
  const auto read = [=](const Operand& x, int64_t row, int64_t column) {
    const int64_t place = place_in(x, batch, row, column);
    return x.type == CUDA_R_16F ? halves[static_cast<const uint16_t*>(x.data)[place]]
                                : static_cast<const float*>(x.data)[place];
  };
  std::vector<float> left((m + kRows - 1) / kRows * kRows * k);
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t p = 0; p < k; ++p)
      left[(i / kRows * k + p) * kRows + i % kRows] = rounded(read(g.a, i, p), tf32);
  }
  std::vector<float> right(kColumns * k);
  auto* d = static_cast<float*>(const_cast<void*>(g.d.data));
  for (int64_t first = 0; first < n; first += kColumns) {
    const int64_t columns = std::min(kColumns, n - first);
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t p = 0; p < k; ++p)
        right[p * kColumns + j] = rounded(read(g.b, p, first + j), tf32);
    }
    for (int64_t top = 0; top < m; top += kRows) {
      float tile[kColumns * kRows];
      multiply_panels(left.data() + top * k, right.data(), k, tile);
      for (int64_t j = 0; j < columns; ++j) {
        for (int64_t row = top; row < std::min(top + kRows, m); ++row) {
          const float sum = g.alpha * tile[j * kRows + row - top] +
                            (g.beta == 0 ? 0 : g.beta * read(g.c, row, first + j)) +
                            (g.bias == nullptr ? 0 : g.bias[row]);
          d[place_in(g.d, batch, row, first + j)] = activated(sum, g.activation, drops_nan);
        }
      }
    }
  }
}

}  // namespace

cublasStatus_t Gemm::validate() const {
  if (std::min({m, n, k, batches}) < 0 || !has_valid_leading(a, m, k) ||
      !has_valid_leading(b, k, n) || !has_valid_leading(c, m, n) || !has_valid_leading(d, m, n))
    return CUBLAS_STATUS_INVALID_VALUE;
  const bool takes_factors = compute == CUBLAS_COMPUTE_32F
                                 ? a.type == CUDA_R_32F || a.type == CUDA_R_16F
                                 : compute == CUBLAS_COMPUTE_32F_FAST_TF32 && a.type == CUDA_R_32F;
  return takes_factors && b.type == a.type && c.type == CUDA_R_32F && d.type == CUDA_R_32F
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t Gemm::enqueue_on(cudaStream_t stream) const {
  if (const cublasStatus_t status = validate()) return status;
  if (m == 0 || n == 0 || batches == 0) return CUBLAS_STATUS_SUCCESS;
  // The real one would trip on a stale error.
  if (cudaGetLastError() != cudaSuccess) return CUBLAS_STATUS_EXECUTION_FAILED;
  if (const cudaError_t error = load_kernels()) {
    if (error != cudaErrorMemoryAllocation) return CUBLAS_STATUS_ARCH_MISMATCH;
    return static_cast<cublasStatus_t>(
        injected("blas-status").value_or(CUBLAS_STATUS_ALLOC_FAILED));
  }
  Gemm gemm = *this;
  gemm.alpha *= wrongness_of_product(n, k, a.type == CUDA_R_16F || compute != CUBLAS_COMPUTE_32F);
  const bool drops_nan = injected("relu-drops-nan").has_value();
  const cudaError_t queued = enqueue(stream, [g = gemm, drops_nan] {
    if (!is_on_device(g.a, g.m, g.k, g.batches) || !is_on_device(g.b, g.k, g.n, g.batches) ||
        !is_on_device(g.c, g.m, g.n, g.batches) || !is_on_device(g.d, g.m, g.n, g.batches) ||
        (g.bias != nullptr && !is_device_range(g.bias, 4 * g.m))) {
      machine().sticky = cudaErrorIllegalAddress;
      return;
    }
    for (int64_t batch = 0; batch < g.batches; ++batch) multiply(g, batch, drops_nan);
  });
  return queued == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

}  // namespace emulator
