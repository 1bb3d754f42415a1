// Rows times constant weights, threaded and blocked for cache. Dense layers and convolutions
// differ only in where a row's inputs lie.
#pragma once

#include "cpu/panels.h"

namespace ferry::cpu {

// There is a row for each position of `rows`, in row-major order. Its terms lie at the positions of
// `terms`, counted from the row's own.
struct RowSource {
  BufferId buffer;
  ops::StridedView rows;
  ops::StridedView terms;
  int64_t group_stride = 0;
};

// Emits the product, with the fused operation's residual and activation. The output is rows x
// filters.
void emit_product(CpuLowering& lowering, const FusedOperation& fused, Layout layout,
                  const Filters& filters, const std::vector<double>& bias, const RowSource& source);

}  // namespace ferry::cpu
