#include "cuda/rules/matrices.h"

namespace ferry::cuda {

std::optional<Matrices> as_matrices(const View& view, const Shape& shape) {
  const std::optional<View> flat = view.reshaped(shape);
  if (!flat || flat->strides[0] < 0) return std::nullopt;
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

Matrices factor_matrices(CudaLowering& lowering, const View& view, const Shape& batch,
                         const Shape& shape) {
  Shape whole = batch;
  whole.insert(whole.end(), view.shape.end() - 2, view.shape.end());
  const auto stacked = [&](const View& one) { return as_matrices(one.broadcast(whole), shape); };
  if (!lowering.has_halves() && view.buffer != kNoBuffer) {
    if (const std::optional<Matrices> direct = stacked(view)) return *direct;
  }
  // A copy is cheapest if it neither transposes the matrices nor repeats them.
  Order order = row_major(view.shape.size());
  if (view.strides.end()[-2] == 1 && view.shape.end()[-2] > 1)
    std::swap(order.back(), order.end()[-2]);
  if (stacked(view.select({view.shape, dense_strides(view.shape, order)})))
    return stacked(lowering.factor(view, order)).value();
  return stacked(lowering.factor(view.broadcast(whole), row_major(whole.size()))).value();
}

View turned(View view) {
  std::swap(view.shape.back(), view.shape.end()[-2]);
  std::swap(view.strides.back(), view.strides.end()[-2]);
  return view;
}

FerryProduct Multiplication::at(const Frame& frame) const {
  FerryProduct product{};
  product.batch = c.view.shape[0];
  product.m = c.view.shape[1];
  product.n = c.view.shape[2];
  product.k = a.view.shape[2];
  product.alpha = static_cast<float>(b.unit ? alpha * *b.unit : alpha);
  product.tf32 = frame.tf32 ? 1 : 0;
  product.a = a.at(frame);
  product.b = b.at(frame);
  product.c = c.at(frame);
  product.has_halves = a.view.type == DType::f16 ? 1 : 0;
  return product;
}

void Multiplication::emit(CudaLowering& lowering, const Epilogue& epilogue) const {
  if (c.view.count() == 0) return;
  const bool has_terms = a.view.shape[2] > 0;
  const bool fuses = has_terms && c.view.shape[0] == 1;
  if (has_terms) {
    const Epilogue fused = fuses ? epilogue : Epilogue();
    lowering.launch(&FerryKernels::multiply, fused.views_and({a.view, b.view, c.view}),
                    [*this, fused](const Frame& frame) {
                      FerryProduct product = at(frame);
                      product.epilogue = fused.at(frame);
                      return product;
                    });
  } else {
    lowering.copy(View(), c.view);
  }
  if (!fuses) epilogue.emit(lowering, c.view, c.view);
}

}  // namespace ferry::cuda
