// Sums, means, norms and extremes over any axes, in whatever order the value lies. Each step takes
// one run of neighbouring axes.
#include <algorithm>

#include "cpu/chain.h"
#include "cpu/rules.h"
#include "ops/normalization.h"
#include "ops/reductions.h"

namespace ferry::cpu {
namespace {

using TermKind = passes::Activation::Kind;

struct ReductionRow {
  const char* operators;
  Arithmetic fold;
  TermKind of_terms = TermKind::none;
  TermKind of_total = TermKind::none;
};

constexpr ReductionRow kReductionRows[] = {
    {"ReduceL1", Arithmetic::add, TermKind::magnitude},
    {"ReduceL2", Arithmetic::add, TermKind::square, TermKind::square_root},
    {"GlobalMaxPool ReduceMax", Arithmetic::maximum},
    {"GlobalAveragePool ReduceMean ReduceSum", Arithmetic::add},
    {"ReduceMin", Arithmetic::minimum},
    {"ReduceSumSquare", Arithmetic::add, TermKind::square},
};

// Folds each `chunk` of a strand's elements into one, which it divides by `divisor`.
struct FoldStep {
  Arithmetic fold;
  ops::Strands strands;
  int64_t chunk;
  double divisor;
  View input;
  View output = {};

  int64_t chunks() const { return ceil_div(strands.length, chunk); }

  void operator()(const Frame& frame) const {
    constexpr int64_t kWidest = 1024;
    const int64_t width = std::min(strands.inner, kWidest);
    const int64_t across = ceil_div(strands.inner, width);
    const auto fold_parts = [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const int64_t line = across == 1 ? i : i / across;
        const int64_t column = (i - line * across) * width;
        const int64_t outer = chunk >= strands.length ? line : line / chunks();
        const int64_t start = chunk >= strands.length ? 0 : line % chunks() * chunk;
        const float* x = frame.at(input) + (outer * strands.length + start) * strands.inner;
        float* y = frame.at(output) + line * strands.inner + column;
        const int64_t terms = std::min(chunk, strands.length - start);
        if (strands.inner == 1) {
          *y = fold_run(frame.kernels, x, terms);
        } else {
          fold_rows(frame.kernels, x + column, terms, std::min(width, strands.inner - column), y);
        }
      }
    };
    frame.pool.run_ranges(strands.outer * chunks() * across,
                          std::min(chunk, strands.length) * width + 16, fold_parts);
  }

  float fold_run(const Kernels& kernels, const float* x, int64_t count) const {
    if (fold == Arithmetic::add) return static_cast<float>(kernels.sum(x, count) / divisor);
    return kernels.extreme(x, count, fold == Arithmetic::maximum ? 1 : -1);
  }

  void fold_rows(const Kernels& kernels, const float* x, int64_t rows, int64_t columns,
                 float* y) const {
    const float start = fold == Arithmetic::add       ? 0
                        : fold == Arithmetic::maximum ? -HUGE_VALF
                                                      : HUGE_VALF;
    std::fill_n(y, columns, start);
    kernels.sweep(fold, {{{x, strands.inner, 1}, {y, 0, 1}, {}}, y, 0, rows, columns});
    const auto by = static_cast<float>(divisor);
    if (by != 1) kernels.combine(Arithmetic::divide, y, 1, &by, 0, y, columns);
  }
};

// A long strand goes in chunks and then again, which keeps rounding small and gives threads work.
View folded(CpuLowering& lowering, Arithmetic fold, View x, ops::Strands strands, bool averages) {
  const int64_t chunk = strands.inner == 1 ? 1 << 16 : 128;
  const double divisor = averages ? static_cast<double>(strands.length) : 1;
  do {
    FoldStep step{fold, strands, chunk, strands.length <= chunk ? divisor : 1, x};
    strands.length = step.chunks();
    x = step.output = lowering.temporary(DType::f32, {strands.count() * strands.length}, {0});
    lowering.keep(step.input.buffer);
    lowering.keep(x.buffer);
    lowering.emit(step);
  } while (strands.length > 1);
  return x;
}

// `x` has one axis.
View activated(CpuLowering& lowering, TermKind kind, const View& x) {
  if (kind == TermKind::none) return x;
  ops::Instructions instructions;
  const int result = instructions.activate({kind}, instructions.input(0));
  View y = lowering.temporary(DType::f32, x.shape, {0});
  lowering.keep(x.buffer);
  lowering.keep(y.buffer);
  emit_runner(lowering, {instructions, {x}, {{result, y}}, {0}}, y.count());
  return y;
}

bool is_float_reduction(const ops::Call& call) {
  return ops::row_for(call.node, kReductionRows) != nullptr && is_float(call.inputs[0].dtype());
}

void lower_reduction(CpuLowering& lowering, const FusedOperation& fused) {
  const ReductionRow& row = *ops::row_for(fused.call.node, kReductionRows);
  const bool averages = ops::operator_of(fused.call.node).summary == ops::Summary::mean;
  const std::vector<bool> reduced = ops::reduced_axes(fused.call);
  const ValueId input = fused.operation.inputs[0];
  Shape shape = fused.call.shape(0);
  const View given = lowering.view(input);
  const Order order = given.is_dense(given.order()) ? given.order() : row_major(shape.size());
  View x = activated(lowering, row.of_terms,
                     lowering.dense(input, order).select({{given.count()}, {1}}));
  int64_t inner = 1;
  for (auto axis = order.rbegin(); axis != order.rend();) {
    int64_t length = 1;
    for (; axis != order.rend() && (reduced[*axis] || shape[*axis] == 1); ++axis)
      length *= std::exchange(shape[*axis], 1);
    if (length > 1)
      x = folded(lowering, row.fold, x, {x.count() / length / inner, length, inner}, averages);
    if (axis != order.rend()) inner *= shape[*axis++];
  }
  const View y = activated(lowering, row.of_total, x).select({shape, dense_strides(shape, order)});
  lowering.define(fused.epilogue.output,
                  y.reshaped(lowering.tensor(fused.epilogue.output).shape()).value());
}

}  // namespace

const Rule kReductionRule{is_float_reduction, lower_reduction};

}  // namespace ferry::cpu
