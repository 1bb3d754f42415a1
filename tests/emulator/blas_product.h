// The product behind the doubles of cuBLAS and cuBLASLt.
#pragma once

#include <cublasLt.h>

#include "emulator.h"

namespace emulator {

// Column-major, before any transposition.
struct Operand {
  const void* data;
  cudaDataType type;
  bool transposed;
  int64_t leading;
  int64_t batch_stride;
};

// d = activation(alpha a b + beta c + bias), where the bias has a number for each row.
struct Gemm {
  int64_t m, n, k, batches;
  float alpha, beta;
  Operand a, b, c, d;
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  const float* bias = nullptr;
  uint32_t activation = 0;  // a cublasLtEpilogue_t

  // By the manual's tables, of which only the rows that give floats are here.
  cublasStatus_t validate() const;
  cublasStatus_t enqueue_on(cudaStream_t stream) const;
};

}  // namespace emulator
