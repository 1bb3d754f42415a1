// Gemm and MatMul, through cuBLAS.
#include "ops/products.h"

#include "cuda/epilogue.h"
#include "cuda/rules.h"

namespace ferry::cuda {
namespace {

struct Matrices {
  View view;  // batch x rows x columns
  bool transposed;
  int64_t row_stride;

  FerryMatrices at(const Frame& frame) const {
    return {frame.at(view), transposed ? 1 : 0, row_stride, view.strides[0]};
  }
};

// Nothing unless cuBLAS can read the view as it lies.
std::optional<Matrices> as_matrices(const View& view, const Shape& shape) {
  const std::optional<View> flat = view.reshaped(shape);
  if (!flat || flat->buffer == kNoBuffer || flat->strides[0] < 0) return std::nullopt;
  for (const bool transposed : {false, true}) {
    const size_t along = transposed ? 1 : 2;
    const size_t across = transposed ? 2 : 1;
    const int64_t stride = shape[across] == 1 ? shape[along] : flat->strides[across];
    if ((shape[along] == 1 || flat->strides[along] == 1) && stride >= shape[along] &&
        stride <= INT32_MAX)
      return Matrices{*flat, transposed, stride};
  }
  return std::nullopt;
}

Matrices matrices_of(CudaLowering& lowering, const View& view, const Shape& shape) {
  if (const std::optional<Matrices> direct = as_matrices(view, shape)) return *direct;
  return as_matrices(lowering.dense(view, row_major(view.shape.size())), shape).value();
}

// An operand as batch axes, rows and columns, with Gemm's transposition undone.
View operand_of(CudaLowering& lowering, ValueId id, bool transposed, Shape batch, int64_t rows,
                int64_t columns) {
  View view = lowering.view(id);
  if (transposed) {
    std::swap(view.shape[0], view.shape[1]);
    std::swap(view.strides[0], view.strides[1]);
  }
  if (view.shape.size() == 1) view = view.reshaped({rows, columns}).value();
  batch.insert(batch.end(), {rows, columns});
  return view.broadcast(batch);
}

bool is_product(const ops::Call& call) {
  const ops::Product p = ops::product_of(call);
  const bool has_row_bias = !call.has(2) || (call.inputs[2].has_data() &&
                                             (call.inputs[2].rank() < 2 || call.shape(2)[0] == 1));
  return has_row_bias && call.inputs[0].rank() + call.inputs[1].rank() > 2 &&
         element_count(p.batch) <= INT32_MAX / std::max<int64_t>(p.m, 1) && p.k <= INT32_MAX &&
         (call.inputs[1].rank() == 1 ? p.m : p.n) <= kLongestTable;
}

void emit_product(CudaLowering& lowering, const FusedOperation& fused, const View& y) {
  const ops::Product p = ops::product_of(fused.call);
  if (p.k == 0) return lowering.map(kCopy, {View()}, y);
  // One matrix on the right makes it one large product.
  const bool shares_b = element_count(p.b_batch) == 1;
  const int64_t batch = shares_b ? 1 : element_count(p.batch);
  const int64_t m = shares_b ? element_count(p.batch) * p.m : p.m;
  const Matrices a = matrices_of(
      lowering, operand_of(lowering, fused.operation.inputs[0], p.a_transposed, p.batch, p.m, p.k),
      {batch, m, p.k});
  const Matrices b = matrices_of(lowering,
                                 operand_of(lowering, fused.operation.inputs[1], p.b_transposed,
                                            shares_b ? p.b_batch : p.batch, p.k, p.n),
                                 {batch, p.k, p.n});
  lowering.emit({a.view, b.view, y}, [=](const Frame& frame) {
    const FerryProduct product{m,
                               p.n,
                               p.k,
                               batch,
                               static_cast<float>(p.alpha),
                               frame.tf32,
                               a.at(frame),
                               b.at(frame),
                               {frame.at(y), 0, p.n, m * p.n}};
    frame.device.launch(&FerryKernels::multiply, product);
  });
}

void lower_product(CudaLowering& lowering, const FusedOperation& fused) {
  const Order order = row_major(lowering.tensor(fused.epilogue.output).shape().size());
  const View y = lowering.output(fused.epilogue.output, order);
  emit_product(lowering, fused, y);
  Epilogue(lowering, fused,
           {fused.epilogue.affine.scale, fused.bias(ops::product_of(fused.call).beta)}, order)
      .emit(lowering, y, y);
}

}  // namespace

const Rule kProductRule{is_product, lower_product, -1};

}  // namespace ferry::cuda
