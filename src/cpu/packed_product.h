// Rows times packed weights, threaded and blocked for cache. Dense layers and convolutions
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
  // For an image that lacks its padding: a bit for each tap that falls inside it, for each row of
  // one example. The other taps are skipped.
  std::vector<uint64_t> taps_inside = {};
};

// Of `count` positions of a view, from number `first` on.
void list_offsets(const ops::StridedView& view, int64_t first, int64_t count, int64_t* offsets);

// Emits the product, with the fused operation's residual and activation. The output is rows x
// filters.
void emit_product(CpuLowering& lowering, const FusedOperation& fused, Layout layout,
                  const Filters& filters, BufferId bias, const RowSource& source);

}  // namespace ferry::cpu
