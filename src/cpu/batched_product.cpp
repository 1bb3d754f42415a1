// MatMul with a stack of matrices on the right, as in attention. Each task packs the panel that it
// uses. Heads and transposes are read where they lie.
#include <algorithm>

#include "cpu/kernels/training.h"
#include "cpu/panels.h"
#include "cpu/rules.h"
#include "ops/products.h"

namespace ferry::cpu {
namespace {

bool is_batched_product(const ops::Call& call) { return is_float(call.inputs[0].dtype()); }

// An operand, with one matrix for each of the result's.
View as_matrices(const View& operand, Shape own, Shape batch, int64_t rows, int64_t columns) {
  own.insert(own.end(), {rows, columns});
  batch.insert(batch.end(), {rows, columns});
  return operand.reshaped(own).value().broadcast(batch);
}

const float* matrix_at(const Frame& frame, const View& matrices, int64_t index) {
  const float* start = frame.at(matrices);
  for (size_t axis = matrices.shape.size() - 2; axis-- > 0; index /= matrices.shape[axis])
    start += index % matrices.shape[axis] * matrices.strides[axis];
  return start;
}

BufferId multiples_of(CpuLowering& lowering, int64_t step, int64_t count) {
  Ints offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * step;
  return lowering.table(Tensor::of_ints(offsets));
}

struct BatchedProductStep {
  ops::Product p;
  View left;
  View right;
  int64_t height = 0;
  int64_t panel_floats = 0;
  BufferId row_offsets = kNoBuffer;  // these two, if the left's terms are not side by side
  BufferId term_offsets = kNoBuffer;
  BufferId output = kNoBuffer;
  BufferId scratch = kNoBuffer;

  void operator()(const Frame& frame) const {
    const int64_t blocks = ceil_div(p.m, height);
    frame.pool.run(element_count(p.batch) * blocks, [&](int64_t task, int thread) {
      multiply(frame, task / blocks, task % blocks * height,
               frame.at(scratch) + thread * panel_floats);
    });
  }

  void multiply(const Frame& frame, int64_t matrix, int64_t first, float* panel) const {
    const int64_t a_stride = left.strides.end()[-2];
    const int64_t b_stride = right.strides.end()[-2];
    const float* a = matrix_at(frame, left, matrix) + first * a_stride;
    const float* b = matrix_at(frame, right, matrix);
    float* y = frame.at(output) + (matrix * p.m + first) * p.n;
    for (int64_t column = 0; column < p.n; column += frame.kernels.panel_columns) {
      const int64_t columns = std::min<int64_t>(frame.kernels.panel_columns, p.n - column);
      for (int64_t depth = 0; depth < p.k; depth += kLongestSlice) {
        const int64_t length = std::min(kLongestSlice, p.k - depth);
        frame.kernels.training->pack_rows(b + depth * b_stride + column, b_stride, length, columns,
                                          panel);
        const Rows rows{a + depth * left.strides.back(),
                        a_stride,
                        std::min(height, p.m - first),
                        length,
                        y,
                        p.n};
        PanelProduct product = rows.times(panel, column, columns);
        product.row_offsets = frame.at<int64_t>(row_offsets);
        product.term_offsets = frame.at<int64_t>(term_offsets);
        product.adds = depth > 0;
        frame.kernels.multiply_panel(product);
      }
    }
  }
};

void lower_batched_product(CpuLowering& lowering, const FusedOperation& fused) {
  const ops::Product p = ops::product_of(fused.call);
  View right = lowering.view(fused.operation.inputs[1]);
  if (p.n > 1 && right.strides.back() != 1)
    right = lowering.dense(fused.operation.inputs[1], row_major(right.shape.size()));
  BatchedProductStep step{
      p, as_matrices(lowering.view(fused.operation.inputs[0]), p.a_batch, p.batch, p.m, p.k),
      as_matrices(right, p.b_batch, p.batch, p.k, p.n)};
  // Each block packs the panels anew, so blocks are short only where threads would be idle.
  const int64_t blocks = ceil_div(lowering.threads(), element_count(p.batch));
  step.height = std::clamp<int64_t>(round_up(ceil_div(p.m, blocks), kTileRows), 18, 192);
  const int64_t slice = std::min(p.k, kLongestSlice);
  step.panel_floats = slice * lowering.kernels().panel_columns;
  if (step.left.strides.back() != 1) {
    step.row_offsets = multiples_of(lowering, step.left.strides.end()[-2], step.height);
    step.term_offsets = multiples_of(lowering, step.left.strides.back(), slice);
  }
  step.output = lowering.write(fused.epilogue.output, Layout::plain);
  step.scratch = lowering.scratch(DType::f32, step.panel_floats * lowering.threads());
  lowering.keep(step.left.buffer);
  lowering.keep(step.right.buffer);
  lowering.emit(std::move(step));
}

}  // namespace

const Rule kBatchedProductRule{is_batched_product, lower_batched_product};

}  // namespace ferry::cpu
