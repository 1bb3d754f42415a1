// Gemm and MatMul with one matrix on the right.
#include "cpu/packed_product.h"
#include "cpu/rules.h"
#include "ops/products.h"

namespace ferry::cpu {
namespace {

bool is_dense(const ops::Call& call) {
  if (!has_packable_weights(call)) return false;
  const bool bias_is_one_row = !call.has(2) || call.inputs[2].rank() < 2 || call.shape(2)[0] == 1;
  return call.inputs[1].rank() == 2 && bias_is_one_row;
}

// Many terms that lie far apart crowd each other out of the cache. So a transposed operand, as in
// the gradient of a layer's weights, is copied if it is long and will be used often.
RowSource left_rows(CpuLowering& lowering, const FusedOperation& fused, const ops::Product& p) {
  constexpr int64_t kMostStridedTerms = 256;
  constexpr int64_t kFewColumns = 128;
  const ValueId left = fused.operation.inputs[0];
  const int64_t rows = fused.call.inputs[0].count() / p.k;
  if (p.a_transposed && (p.k <= kMostStridedTerms || p.n <= kFewColumns))
    return {lowering.read(left, Layout::plain), {{rows}, {1}}, {{p.k}, {rows}}};
  return {p.a_transposed ? lowering.buffer_with(left, {1, 0}) : lowering.read(left, Layout::plain),
          {{rows}, {p.k}},
          {{p.k}, {1}}};
}

void lower_dense(CpuLowering& lowering, const FusedOperation& fused) {
  const ops::Product product = ops::product_of(fused.call);
  const int64_t depth = product.k;
  Filters filters;
  const Ints strides = filters.take(lowering, fused.operation.inputs[1], fused.call.shape(1));
  filters.coding = ops::quantized::weight_coding(fused.call);
  filters.count = product.n;
  filters.channels = depth;
  filters.filter_stride = strides[product.b_transposed ? 0 : 1];
  filters.channel_stride = strides[product.b_transposed ? 1 : 0];
  filters.scale = fused.epilogue.affine.scale;
  filters.scale.resize(filters.count, 1);
  for (double& scale : filters.scale) scale *= product.alpha;
  const BufferId bias = pack_bias(lowering, fused, product.beta);
  emit_product(lowering, fused, Layout::plain, filters, bias, left_rows(lowering, fused, product));
}

}  // namespace

const Rule kDenseRule{is_dense, lower_dense, -1};

}  // namespace ferry::cpu
