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
  const int64_t rows = fused.call.inputs[0].count() / depth;
  const int64_t step = product.a_transposed ? rows : 1;
  const BufferId bias = pack_bias(lowering, fused, product.beta);
  emit_product(lowering, fused, Layout::plain, filters, bias,
               {lowering.read(fused.operation.inputs[0], Layout::plain),
                {{rows}, {product.a_transposed ? 1 : depth}},
                {{depth}, {step}}});
}

}  // namespace

const Rule kDenseRule{is_dense, lower_dense, -1};

}  // namespace ferry::cpu
