#pragma once

#include "ops/operator.h"

namespace ferry::ops {

// Gemm or MatMul as a batch of (m x k) by (k x n) products.
struct Product {
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  bool a_transposed = false;  // stored as k x m
  bool b_transposed = false;  // stored as n x k
  double alpha = 1;           // multiplies the product
  double beta = 1;            // multiplies Gemm's third input
  Shape a_batch;
  Shape b_batch;
  Shape batch;
};

Product product_of(const Call& call);

}  // namespace ferry::ops
