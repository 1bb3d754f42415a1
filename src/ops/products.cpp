// Matrix products.
#include "ops/products.h"

#include "core/strided.h"
#include "ops/broadcast.h"
#include "ops/composite/variants.h"
#include "ops/families.h"
#include "ops/linear_algebra.h"
#include "ops/training/layers.h"

namespace ferry::ops {
namespace {

Types infer_product(const Call& call) {
  call.require_float(0);
  call.require_float(1);
  const Product product = product_of(call);
  Shape shape = product.batch;
  if (call.inputs[0].rank() > 1) shape.push_back(product.m);
  if (call.inputs[1].rank() > 1) shape.push_back(product.n);
  if (call.has(2)) {
    call.require_float(2);
    require_broadcast(call.shape(2), shape);
  }
  return {{call.inputs[0].dtype(), shape}};
}

// The same matrices, each with `k` as its last axis.
Tensor with_k_last(const Tensor& matrices, int64_t other, int64_t k, bool k_is_last) {
  if (k_is_last || matrices.count() == 0) return matrices;
  Tensor result(DType::f64, {matrices.count() / (other * k), other, k});
  gather_strided(matrices.data(), {other * k, 1, other}, result.data(), result.shape(),
                 sizeof(double));
  return result;
}

void run_product(const Call& call, const Outputs& out) {
  const Product p = product_of(call);
  const Tensor a = with_k_last(call.inputs[0], p.m, p.k, !p.a_transposed);
  const Tensor b = with_k_last(call.inputs[1], p.n, p.k, p.b_transposed);
  const BroadcastRows batches({p.a_batch, p.b_batch}, p.batch);
  auto* y = out[0].data<double>();
  for (int64_t i = 0; i < batches.rows() * batches.length(); ++i) {
    const auto matrix = [&](size_t operand) {
      return batches.start(operand, i / batches.length()) +
             i % batches.length() * batches.step(operand);
    };
    multiply_transposed(a.data<double>() + matrix(0) * p.m * p.k,
                        b.data<double>() + matrix(1) * p.n * p.k, y + i * p.m * p.n, p.m, p.n, p.k,
                        p.n);
  }
  for (int64_t i = 0; i < out[0].count(); ++i) y[i] *= p.alpha;
  if (!call.has(2) || p.beta == 0) return;
  const Ints strides = broadcast_strides(call.shape(2), out[0].shape());
  const auto* c = call.inputs[2].data<double>();
  for (int64_t i = 0; i < p.m; ++i) {
    for (int64_t j = 0; j < p.n; ++j) y[i * p.n + j] += p.beta * c[i * strides[0] + j * strides[1]];
  }
}

// A vector has only the axis that is summed, and gives the result none.
Carriage carry_product(const Call& call, size_t rank) {
  const Product p = product_of(call);
  Carriage carriage = elementwise(call, rank);
  auto label = static_cast<int64_t>(p.batch.size());
  for (const size_t i : {0, 1}) {
    Ints& labels = carriage.inputs[i] =
        last_axes((i == 0 ? p.a_batch : p.b_batch).size(), p.batch.size());
    const bool sums_first = i == 0 ? p.a_transposed : !p.b_transposed;
    labels.push_back(kCombined);
    if (call.inputs[i].rank() > 1) labels.insert(labels.end() - (sums_first ? 0 : 1), label++);
  }
  return carriage;
}

}  // namespace

Product product_of(const Call& call) {
  Shape a = call.shape(0);
  Shape b = call.shape(1);
  if (call.node.op == "Gemm" ? a.size() != 2 || b.size() != 2 : a.empty() || b.empty()) {
    misfit({"It multiplies matrices, but got shapes ", format_shape(a), " and ", format_shape(b),
            "."});
  }
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  Product p;
  p.a_transposed = call.node.integer("transA", 0) != 0;
  p.b_transposed = call.node.integer("transB", 0) != 0;
  p.alpha = call.node.real("alpha", 1);
  p.beta = call.node.real("beta", 1);
  p.m = a[a.size() - (p.a_transposed ? 1 : 2)];
  p.k = a[a.size() - (p.a_transposed ? 2 : 1)];
  p.n = b[b.size() - (p.b_transposed ? 2 : 1)];
  const int64_t needed = b[b.size() - (p.b_transposed ? 1 : 2)];
  if (needed != p.k) misfit({"It needs ", needed, " values in each row, but got ", p.k, "."});
  p.a_batch.assign(a.begin(), a.end() - 2);
  p.b_batch.assign(b.begin(), b.end() - 2);
  p.batch = broadcast_shape(p.a_batch, p.b_batch);
  return p;
}

void declare_products(Table& table) {
  table.push_back({"Gemm",
                   6,
                   {2, 3},
                   "alpha beta transA transB broadcast",
                   Kind::computes,
                   infer_product,
                   run_product,
                   carry_product});
  table.back().gradient = training::gemm_gradient;
  table.back().expand = composite::expand_rare_gemm;
  table.back().implied_input = [](const Node& node, const Shape& weight) -> std::optional<Shape> {
    if (weight.size() != 2 || node.integer("transA", 0) != 0) return std::nullopt;
    return Shape{kOpenSize, weight[node.integer("transB", 0) != 0 ? 1 : 0]};
  };
  const auto is_dense = [](const Node& node) { return node.integer("transA", 0) == 0; };
  table.back().is_dense = is_dense;
  table.push_back(
      {"MatMul", 1, {2, 2}, "", Kind::computes, infer_product, run_product, carry_product});
  table.back().is_dense = is_dense;
  table.back().gradient = training::matmul_gradient;
}

}  // namespace ferry::ops
