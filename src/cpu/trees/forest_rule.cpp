// Tree ensembles that add or average their leaves, on float32 or float64.
#include <algorithm>

#include "cpu/rules.h"
#include "cpu/trees/packed_forest.h"

namespace ferry::cpu {
namespace trees {
namespace {

// A narrower float is not stored in its own type, and the reference path rounds it.
bool adds_trees(const ops::Call& call) {
  if (!ops::operator_of(call.node).splits) return false;
  const DType type = call.inputs[0].dtype();
  return ops::classical::forest_of(call.node).adds() &&
         (!is_float(type) || type == DType::f32 || type == DType::f64);
}

// Each thread takes a *span* of rows at a time, from their values to their labels and scores.
struct ForestStep {
  const Forest& forest;
  ForestLayout layout;
  DType type;  // of the input
  int64_t rows;
  int64_t width;
  int64_t span = 0;
  int64_t key_bytes = 0;  // for a span
  DType score_type = DType::f32;
  BufferId packed = kNoBuffer;
  BufferId input = kNoBuffer;
  BufferId labels = kNoBuffer;
  BufferId scores = kNoBuffer;
  BufferId keys = kNoBuffer;
  BufferId sums = kNoBuffer;

  void operator()(const Frame& frame) const {
    frame.pool.run(ceil_div(rows, span), [&](int64_t index, int thread) {
      const int64_t first = index * span;
      run_span(frame, first, std::min(span, rows - first), thread);
    });
  }

  void run_span(const Frame& frame, int64_t first, int64_t count, int thread) const {
    const int64_t columns = forest.scoring.columns();
    const int64_t place = rows <= span ? 0 : thread;
    const RowSpace space{frame.at<char>(keys) + place * key_bytes,
                         frame.at<double>(sums) + place * span * columns, columns};
    std::fill_n(space.sums, count * columns, 0);
    const auto add_all = [&](const auto* x) {
      add_trees(forest, layout, frame.at<char>(packed), x + first * width, width, count, space);
    };
    type == DType::f64 ? add_all(frame.at<double>(input)) : add_all(frame.at<float>(input));
    for (int64_t r = 0; r < count; ++r) {
      double* row = space.sums + r * columns;
      forest.add_base(row);
      if (labels != kNoBuffer) frame.at<int64_t>(labels)[first + r] = forest.scoring.label_for(row);
      if (scores != kNoBuffer) forest.scoring.finish(row);
    }
    if (scores == kNoBuffer) return;
    convert_elements(DType::f64, space.sums, score_type,
                     frame.at<char>(scores) + first * columns * size_of(score_type),
                     count * columns);
  }
};

// Long spans spread the cost of reading the forest, as long as their keys and sums stay in cache.
int64_t span_for(const ForestStep& step, int threads) {
  constexpr int64_t kCachedBytes = 1 << 20;
  constexpr int64_t kLeastWalks = 2048;  // that repay waking a thread
  const int64_t row_bytes =
      step.layout.most_columns * size_of(step.type) + 8 * step.forest.scoring.columns();
  const int64_t spans = round_up(ceil_div(step.rows * row_bytes, kCachedBytes), threads);
  const int64_t least = kLeastWalks / static_cast<int64_t>(step.forest.trees.size() + 1);
  return round_up(std::min(std::max(ceil_div(step.rows, spans), least), step.rows), kGroup);
}

void lower_forest(CpuLowering& lowering, const FusedOperation& fused) {
  const Forest& forest = ops::classical::forest_of(fused.call.node);
  const ValueId input = fused.operation.inputs[0];
  const DType type = lowering.type_of(input) == DType::f64 ? DType::f64 : DType::f32;
  ForestStep step{forest, ForestLayout(forest, size_of(type)), type,
                  ops::classical::count_rows(fused.call), fused.call.shape(0).back()};
  step.span = span_for(step, lowering.threads());
  step.key_bytes = step.span * step.layout.most_columns * size_of(type);
  const int64_t places = step.rows <= step.span ? 1 : lowering.threads();

  const auto pack = type == DType::f64 ? pack_forest<double> : pack_forest<float>;
  step.packed = lowering.packed(Tensor::view(DType::u8, {1}, &forest, fused.call.node.digest),
                                name_of(type), DType::u8, step.layout.bytes,
                                [pack, &forest, layout = step.layout](char* target, ThreadPool&) {
                                  pack(forest, layout, target);
                                });
  step.input = lowering.read_as(input, type);
  const std::vector<ValueId>& outputs = fused.operation.outputs;
  const size_t table = forest.scoring.labels.empty() ? 0 : 1;
  if (table == 1) step.labels = lowering.write(outputs[0], Layout::plain);
  if (table < outputs.size()) {
    step.scores = lowering.write(outputs[table], Layout::plain);
    step.score_type = lowering.type_of(outputs[table]);
  }
  step.keys = lowering.scratch(DType::u8, places * step.key_bytes);
  step.sums = lowering.scratch(DType::f64, places * step.span * forest.scoring.columns());
  lowering.emit(step);
}

}  // namespace
}  // namespace trees

const Rule kForestRule{trees::adds_trees, trees::lower_forest};

}  // namespace ferry::cpu
