#include "ops/products.h"

#include "ops/training/layers.h"

namespace ferry::ops::training {
namespace {

struct Factor {
  Gradient::Value value;
  bool is_transposed = false;

  Factor turned() const { return {value, !is_transposed}; }
};

// The product of two matrices, or its transpose. No operand is moved.
Gradient::Value matrix_product(Gradient& g, const Factor& a, const Factor& b, double alpha = 1,
                               bool is_transposed = false) {
  if (is_transposed) return matrix_product(g, b.turned(), a.turned(), alpha);
  return g.step("Gemm", {a.value, b.value},
                {{"transA", Attribute::of_int(a.is_transposed ? 1 : 0)},
                 {"transB", Attribute::of_int(b.is_transposed ? 1 : 0)},
                 {"alpha", Attribute::of_real(alpha)}});
}

Shape stack_of(Shape batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

Gradient::Value with_matrices_turned(Gradient& g, const Gradient::Value& x, size_t batch_axes) {
  Ints order = first_axes(batch_axes + 2);
  std::swap(order[batch_axes], order.back());
  return g.transpose(x, order);
}

}  // namespace

Gradient::Values gemm_gradient(const Call& call, Gradient& g) {
  const Product p = product_of(call);
  const Factor a{g.operand(0), p.a_transposed};
  const Factor b{g.operand(1), p.b_transposed};
  const Factor dy{g.incoming()};
  Gradient::Values all(3, Gradient::kNone);
  if (g.needs(2) && p.beta != 0)
    all[2] = g.scaled(g.summed_to(dy.value, g.result_shape(), call.shape(2)), p.beta);
  if (g.needs(1)) all[1] = matrix_product(g, a.turned(), dy, p.alpha, b.is_transposed);
  if (g.needs(0)) all[0] = matrix_product(g, dy, b.turned(), p.alpha, a.is_transposed);
  return all;
}

Gradient::Values matmul_gradient(const Call& call, Gradient& g) {
  Product p = product_of(call);
  // With one matrix on the right, all that is on the left is rows of one product.
  const bool is_single = p.b_batch.empty();
  if (is_single) {
    p.m *= element_count(p.a_batch);
    p.a_batch = p.batch = {};
  }
  const auto recast = [&](const Gradient::Value& x, const Shape& from, const Shape& to) {
    return from == to ? x : g.shaped(x, to);
  };
  const Shape a_shape = stack_of(p.a_batch, p.m, p.k);
  const Shape b_shape = stack_of(p.b_batch, p.k, p.n);
  const Gradient::Value a = recast(g.operand(0), call.shape(0), a_shape);
  const Gradient::Value b = recast(g.operand(1), call.shape(1), b_shape);
  const Gradient::Value dy = recast(g.incoming(), g.result_shape(), stack_of(p.batch, p.m, p.n));
  Gradient::Values all(2);
  if (g.needs(1)) {
    all[1] = is_single ? matrix_product(g, {a, true}, {dy})
                       : g.step("MatMul", {with_matrices_turned(g, a, p.a_batch.size()), dy});
    all[1] =
        recast(g.summed_to(all[1], stack_of(p.batch, p.k, p.n), b_shape), b_shape, call.shape(1));
  }
  if (g.needs(0)) {
    all[0] = is_single ? matrix_product(g, {dy}, {b, true})
                       : g.step("MatMul", {dy, with_matrices_turned(g, b, p.b_batch.size())});
    all[0] =
        recast(g.summed_to(all[0], stack_of(p.batch, p.m, p.k), a_shape), a_shape, call.shape(0));
  }
  return all;
}

}  // namespace ferry::ops::training
