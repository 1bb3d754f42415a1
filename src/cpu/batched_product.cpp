// MatMul whose right side is computed too, as in attention. Each task packs the panel that it uses.
#include <algorithm>

#include "cpu/panels.h"
#include "cpu/rules.h"
#include "ops/broadcast.h"
#include "ops/products.h"

namespace ferry::cpu {
namespace {

bool is_batched_product(const ops::Call& call) { return is_float(call.inputs[0].dtype()); }

// Which of an operand's matrices goes with number `index` of the result's.
int64_t matrix_number(int64_t index, const Shape& batch, const Ints& strides) {
  int64_t number = 0;
  for (size_t axis = batch.size(); axis-- > 0; index /= batch[axis])
    number += index % batch[axis] * strides[axis];
  return number;
}

void lower_batched_product(CpuLowering& lowering, const FusedOperation& fused) {
  const ops::Product p = ops::product_of(fused.call);
  const int64_t matrices = size_between(p.batch, 0, p.batch.size());
  // Each block packs the panels anew, so blocks are short only where threads would be idle.
  const int64_t height = std::clamp<int64_t>(
      round_up(ceil_div(p.m, ceil_div(lowering.threads(), matrices)), kTileRows), 18, 192);
  const int64_t width = lowering.kernels().panel_columns;
  const int64_t panel_floats = std::min(p.k, kLongestSlice) * width;
  const BufferId left = lowering.read(fused.operation.inputs[0], Layout::plain);
  const BufferId right = lowering.read(fused.operation.inputs[1], Layout::plain);
  const BufferId output = lowering.write(fused.epilogue.output, Layout::plain);
  const BufferId scratch = lowering.scratch(DType::f32, panel_floats * lowering.threads());
  lowering.emit([=, a_strides = ops::broadcast_strides(p.a_batch, p.batch),
                 b_strides = ops::broadcast_strides(p.b_batch, p.batch)](const Frame& frame) {
    const int64_t blocks = ceil_div(p.m, height);
    frame.pool.run(matrices * blocks, [&](int64_t task, int thread) {
      const int64_t matrix = task / blocks;
      const int64_t first = task % blocks * height;
      const float* a =
          frame.at(left) + (matrix_number(matrix, p.batch, a_strides) * p.m + first) * p.k;
      const float* b = frame.at(right) + matrix_number(matrix, p.batch, b_strides) * p.k * p.n;
      float* y = frame.at(output) + (matrix * p.m + first) * p.n;
      float* panel = frame.at(scratch) + thread * panel_floats;
      for (int64_t column = 0; column < p.n; column += width) {
        const int64_t columns = std::min(width, p.n - column);
        const int64_t stride = round_up(columns, frame.kernels.lanes);
        for (int64_t depth = 0; depth < p.k; depth += kLongestSlice) {
          const int64_t length = std::min(kLongestSlice, p.k - depth);
          for (int64_t i = 0; i < length; ++i) {
            float* end = std::copy_n(b + (depth + i) * p.n + column, columns, panel + i * stride);
            std::fill_n(end, stride - columns, 0.0F);
          }
          const Rows rows{a + depth, p.k, std::min(height, p.m - first), length, y, p.n};
          PanelProduct product = rows.times(panel, column, columns);
          product.adds = depth > 0;
          frame.kernels.multiply_panel(product);
        }
      }
    });
  });
}

}  // namespace

const Rule kBatchedProductRule{is_batched_product, lower_batched_product};

}  // namespace ferry::cpu
