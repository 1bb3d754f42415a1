// Gemm and MatMul, through cuBLAS.
#include "ops/products.h"

#include "cuda/rules/matrices.h"
#include "cuda/rules/rules.h"

namespace ferry::cuda {
namespace {

// An operand as batch axes, rows and columns, with Gemm's transposition undone.
View as_stack(const View& view, bool transposed, int64_t rows, int64_t columns) {
  if (view.shape.size() == 1) return view.reshaped({rows, columns}).value();
  return transposed ? turned(view) : view;
}

bool is_product(const ops::Call& call) {
  const ops::Product p = ops::product_of(call);
  return call.inputs[0].rank() + call.inputs[1].rank() > 2 &&
         element_count(p.batch) <= INT32_MAX / std::max<int64_t>(p.m, 1) && p.k <= INT32_MAX &&
         (call.inputs[1].rank() == 1 ? p.m : p.n) <= kLongestTable;
}

// Constants take `scale`, which has a number for each column.
Matrices single_matrix(CudaLowering& lowering, ValueId id, const ops::Product& p,
                       const std::vector<double>& scale) {
  const Tensor& b = lowering.tensor(id);
  if (!b.has_data()) {
    return factor_matrices(lowering, as_stack(lowering.view(id), p.b_transposed, p.k, p.n),
                           p.b_batch, {1, p.k, p.n});
  }
  const size_t rank = b.shape().size();
  const Factor weights = lowering.weights(id, lowering.factor_type(), row_major(rank),
                                          rank - (p.b_transposed ? 2 : 1), scale);
  Matrices matrix =
      as_matrices(as_stack(weights.view, p.b_transposed, p.k, p.n), {1, p.k, p.n}).value();
  matrix.unit = weights.unit;
  return matrix;
}

void lower_product(CudaLowering& lowering, const FusedOperation& fused) {
  const ops::Call& call = fused.call;
  const std::vector<ValueId>& ids = fused.operation.inputs;
  const ops::Product p = ops::product_of(call);
  // One matrix on the right makes it one large product.
  const bool shares_b = element_count(p.b_batch) == 1;
  const int64_t batch = shares_b ? 1 : element_count(p.batch);
  const int64_t m = shares_b ? element_count(p.batch) * p.m : p.m;
  const bool has_row_bias = !call.has(2) || call.inputs[2].rank() < 2 || call.shape(2)[0] == 1;
  // With a vector on the right, the channels are the product's rows.
  const bool can_fuse = has_row_bias && call.inputs[1].rank() > 1;
  const std::vector<double> scale =
      shares_b && can_fuse ? scale_for_weights(fused) : std::vector<double>();

  const Order order = row_major(lowering.tensor(fused.epilogue.output).shape().size());
  const Epilogue epilogue =
      Epilogue::with_bias(lowering, fused, order, has_row_bias ? p.beta : 0, !scale.empty());
  const View y = lowering.output(fused.epilogue.output, order);
  const View left = as_stack(lowering.view(ids[0]), p.a_transposed, p.m, p.k);
  const Multiplication product{
      factor_matrices(lowering, left, p.batch, {batch, m, p.k}),
      shares_b ? single_matrix(lowering, ids[1], p, scale)
               : factor_matrices(lowering, lowering.view(ids[1]), p.batch, {batch, p.k, p.n}),
      as_matrices(y, {batch, m, p.n}).value(), p.alpha};
  if (can_fuse) return product.emit(lowering, epilogue);
  product.emit(lowering);
  if (!has_row_bias && p.beta != 0) {
    const View beta{{}, DType::f32, kNoBuffer, Tensor::of_reals(DType::f32, {}, {p.beta})};
    lowering.map({FERRY_MULTIPLY_ADD, 0, 0}, {lowering.view(ids[2]), beta, y}, y);
  }
  epilogue.emit(lowering, y, y);
}

}  // namespace

const Rule kProductRule{is_product, lower_product, -1};

}  // namespace ferry::cuda
