// Gemm and MatMul with a constant matrix on the right.
#include "cpu/packed_product.h"
#include "cpu/rules.h"
#include "ops/products.h"

namespace ferry::cpu {
namespace {

bool is_dense(const ops::Call& call) {
  if (!has_constant_weights(call, "Gemm") && !has_constant_weights(call, "MatMul")) return false;
  const bool bias_is_one_row = !call.has(2) || call.inputs[2].rank() < 2 || call.shape(2)[0] == 1;
  return call.inputs[1].rank() == 2 && bias_is_one_row && !ops::product_of(call).a_transposed;
}

void lower_dense(Lowering& lowering, const Job& job) {
  const ops::Product product = ops::product_of(job.call);
  const int64_t depth = product.k;
  Filters filters{job.call.inputs[1],
                  product.n,
                  1,
                  1,
                  depth,
                  0,
                  product.b_transposed ? depth : 1,
                  0,
                  product.b_transposed ? 1 : product.n,
                  job.epilogue.affine.scale,
                  job.bias(product.beta)};
  for (double& scale : filters.scale) scale *= product.alpha;

  const BufferId input = lowering.read(job.operation.inputs[0], Layout::plain);
  const auto locate = [=](const Frame& frame, int64_t first, int64_t count, const float** table,
                          float* /*scratch*/) {
    for (int64_t row = 0; row < count; ++row)
      table[table_slot(row, 0, 1)] = frame.at(input) + (first + row) * depth;
  };
  emit_product(lowering, job, Layout::plain, filters,
               {job.call.inputs[0].count() / depth, 1, 0, locate});
}

}  // namespace

const Rule kDenseRule{is_dense, lower_dense, -1};

}  // namespace ferry::cpu
