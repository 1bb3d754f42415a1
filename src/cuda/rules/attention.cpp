// Attention: two of cuBLAS's products, and one kernel between them. The scores are made once, and
// all else is done to them where they lie.
#include "cuda/rules/formula.h"
#include "cuda/rules/matrices.h"
#include "cuda/rules/rules.h"

namespace ferry::cuda {
namespace {

using Stage = passes::Attention::Stage;

Shape batch_axes(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

Formula stage_formula(CudaLowering& lowering, const Stage& stage, const View& scores) {
  const View shaped = scores.reshaped(stage.chain.shape).value();
  Formula formula(lowering, stage.chain, {{stage.scores, shaped}});
  formula.output(stage.chain.outputs[0].instruction, shaped);
  return formula;
}

// Gives the weights, as the second product takes them.
View weigh_scores(CudaLowering& lowering, const passes::Attention& attention, const View& scores) {
  std::optional<ChainLaunch> mask;
  for (const Stage& stage : attention.before) {
    const Formula formula = stage_formula(lowering, stage, scores);
    const Order order = row_major(stage.chain.shape.size());
    if (&stage == &attention.before.back()) mask = formula.as_one_launch(order);
    if (!mask) formula.emit(lowering, order);
  }
  const Order order = row_major(scores.shape.size());
  // A softmax's results cannot overflow.
  const bool rounds = lowering.has_halves() && attention.after.empty();
  const View halves = rounds ? lowering.temporary(DType::f16, scores.shape, order) : View();
  const ChainLaunch first = mask.value_or(ChainLaunch());
  std::vector<View> used = first.operands;
  used.insert(used.end(), {scores, halves});
  const int64_t rows = size_between(scores.shape, 0, scores.shape.size() - 1);
  lowering.launch(&FerryKernels::weigh, used, [=](const Frame& frame) {
    return FerryScores{first.at(frame), rows, scores.shape.back(), frame.at(scores),
                       frame.at<char>(halves)};
  });
  for (const Stage& stage : attention.after)
    stage_formula(lowering, stage, scores).emit(lowering, row_major(stage.chain.shape.size()));
  return rounds ? halves : lowering.factor(scores, order);
}

}  // namespace

void emit_attention(CudaLowering& lowering, const passes::Attention& attention) {
  const Shape& shape = lowering.tensor(attention.scores).shape();
  const Shape& result = lowering.tensor(attention.output).shape();
  const int64_t count = element_count(batch_axes(shape));
  const int64_t m = shape.end()[-2];
  const int64_t n = shape.back();
  const int64_t depth = lowering.tensor(attention.queries).shape().back();
  const auto factor = [&](ValueId id, const Shape& product, int64_t rows, int64_t columns) {
    return factor_matrices(lowering, lowering.view(id), batch_axes(product),
                           {count, rows, columns});
  };
  const View scores = lowering.temporary(DType::f32, shape, row_major(shape.size()));
  Multiplication{factor(attention.queries, shape, m, depth),
                 factor(attention.keys, shape, depth, n),
                 as_matrices(scores, {count, m, n}).value(), attention.scale}
      .emit(lowering);
  const View weights = weigh_scores(lowering, attention, scores);

  // The reader's order saves it a copy, but cuBLAS can step through only one axis of matrices.
  const Shape stack{count, m, result.back()};
  const std::optional<Matrices> wanted =
      as_matrices(View().select({result, dense_strides(result, attention.order)}), stack);
  const View y = lowering.output(
      attention.output, wanted && !wanted->transposed ? attention.order : row_major(result.size()));
  Multiplication{as_matrices(weights, {count, m, n}).value(),
                 factor(attention.values, result, n, result.back()), as_matrices(y, stack).value()}
      .emit(lowering);
}

}  // namespace ferry::cuda
