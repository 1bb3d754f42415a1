// Attention, one head at a time. A task packs the head's keys and values, from wherever they lie,
// and takes a few queries at a time through both products, so that their scores stay in cache.
#include <algorithm>

#include "core/progress.h"
#include "core/strided.h"
#include "cpu/chain.h"
#include "cpu/groups.h"
#include "cpu/panels.h"
#include "runtime/shares.h"
#include "runtime/subnormal_mode.h"

namespace ferry::cpu {
namespace {

// A batch of matrices, as they lie.
struct HeadMatrices {
  HeadMatrices(const View& matrices, const Shape& result) {
    Shape shape(result.begin(), result.end() - 2);
    shape.insert(shape.end(), matrices.shape.end() - 2, matrices.shape.end());
    view = matrices.broadcast(shape);
  }

  int64_t rows() const { return view.shape[view.shape.size() - 2]; }
  int64_t columns() const { return view.shape.back(); }
  int64_t row_stride() const { return view.strides[view.shape.size() - 2]; }

  float* at(const Frame& frame, int64_t matrix) const {
    float* start = frame.at(view);
    for (size_t axis = view.shape.size() - 2; axis-- > 0; matrix /= view.shape[axis])
      start += matrix % view.shape[axis] * view.strides[axis];
    return start;
  }

  View view;
};

// The right side of a product, which each task packs in panels for itself.
class HeadPanels {
 public:
  HeadPanels(HeadMatrices source, const Kernels& kernels)
      : source_(std::move(source)),
        terms_(source_.rows()),
        width_(kernels.panel_columns),
        whole_(source_.columns() / width_ * width_),
        padded_(round_up(source_.columns(), kernels.lanes)),
        step_(source_.view.strides.back()),
        whole_panels_({whole_ / width_, terms_, width_},
                      {width_ * step_, source_.row_stride(), step_}, {terms_ * width_, width_, 1},
                      sizeof(float)),
        last_panel_({terms_, source_.columns() - whole_}, {source_.row_stride(), step_},
                    {padded_ - whole_, 1}, sizeof(float)) {}

  int64_t floats() const { return terms_ * padded_; }

  void pack(const Frame& frame, int64_t matrix, float* panels) const {
    const float* source = source_.at(frame, matrix);
    whole_panels_.run(source, panels);
    if (padded_ > source_.columns()) std::fill(panels + terms_ * whole_, panels + floats(), 0.0F);
    if (padded_ > whole_) last_panel_.run(source + whole_ * step_, panels + terms_ * whole_);
  }

  void multiply(const Kernels& kernels, const Rows& rows, const float* panels) const {
    for (int64_t column = 0; column < source_.columns(); column += width_) {
      multiply_in_slices(kernels, rows.times(panels + column * terms_, column,
                                             std::min(width_, source_.columns() - column)));
    }
  }

 private:
  HeadMatrices source_;
  int64_t terms_;
  int64_t width_;
  int64_t whole_;   // the columns that are in whole panels
  int64_t padded_;  // all columns, in whole vectors
  int64_t step_;
  StridedCopy whole_panels_;
  StridedCopy last_panel_;
};

// The scores have no buffer, and each stage leaves its result in their place.
std::vector<ChainRunner> stage_runners(CpuLowering& lowering,
                                       const std::vector<passes::Attention::Stage>& stages,
                                       int64_t row_stride) {
  std::vector<ChainRunner> runners;
  for (const auto& [scores, chain] : stages) {
    const Order order = row_major(chain.shape.size());
    Shape padded = chain.shape;
    padded.back() = row_stride;
    const View loose{{chain.shape, dense_strides(padded, order)}, DType::f32, kNoBuffer, {}};
    std::vector<View> inputs;
    inputs.reserve(chain.inputs.size());
    for (const ValueId id : chain.inputs)
      inputs.push_back(id == scores ? loose : chain_operand(lowering, id, chain.shape, order));
    const std::vector<ChainRunner::Result> results{{chain.outputs[0].instruction, loose}};
    runners.emplace_back(chain.instructions, inputs, results, order);
  }
  return runners;
}

struct AttentionStep {
  HeadMatrices queries;
  HeadPanels keys;
  HeadPanels values;
  HeadMatrices output;
  std::vector<ChainRunner> before;
  std::vector<ChainRunner> after;
  float scale;
  int64_t length;  // of a row of scores
  int64_t stride;  // from one to the next
  int64_t matrices;
  int64_t tile_rows = 0;
  int64_t task_rows = 0;
  BufferId scratch = kNoBuffer;

  void choose_tiles(int threads) {
    constexpr int64_t kCachedScores = 6144;
    const int64_t rows = queries.rows();
    const int64_t tallest = std::clamp<int64_t>(kCachedScores / stride, 48, 192);
    tile_rows = std::min(rows, round_up(ceil_div(rows, ceil_div(rows, tallest)), kTileRows));
    // Each task packs anew, so a head is divided only where threads would finish far apart.
    const int64_t parts = matrices % threads == 0 ? 1 : ceil_div(4 * int64_t{threads}, matrices);
    task_rows = round_up(ceil_div(rows, parts), tile_rows);
  }

  int64_t floats_for_a_thread() const {
    return round_up(keys.floats() + values.floats() + tile_rows * stride, kWidestPanel);
  }

  void operator()(const Frame& frame) const {
    const int64_t parts = ceil_div(queries.rows(), task_rows);
    run_in_shares(frame.pool, matrices * parts, [&](int64_t task, int thread) {
      const int64_t first = task % parts * task_rows;
      attend(frame, task / parts, first, std::min(first + task_rows, queries.rows()),
             frame.at(scratch) + thread * floats_for_a_thread());
    });
  }

  void attend(const Frame& frame, int64_t matrix, int64_t first, int64_t last, float* room) const {
    const Kernels& kernels = frame.kernels;
    float* key_panels = room;
    float* value_panels = key_panels + keys.floats();
    float* scores = value_panels + values.floats();
    keys.pack(frame, matrix, key_panels);
    if (scale != 1)
      kernels.combine(Arithmetic::multiply, key_panels, 1, &scale, 0, key_panels, keys.floats());
    values.pack(frame, matrix, value_panels);
    const float* x = queries.at(frame, matrix);
    float* y = output.at(frame, matrix);
    for (int64_t row = first; row < last; row += tile_rows, progress::beat()) {
      const int64_t rows = std::min(tile_rows, last - row);
      keys.multiply(kernels,
                    {x + row * queries.row_stride(), queries.row_stride(), rows, queries.columns(),
                     scores, stride},
                    key_panels);
      weigh(frame, scores, matrix * queries.rows() + row, rows);
      values.multiply(
          kernels,
          {scores, stride, rows, length, y + row * output.row_stride(), output.row_stride()},
          value_panels);
    }
  }

  // Turns scores into weights. `row` counts the queries of all matrices.
  void weigh(const Frame& frame, float* scores, int64_t row, int64_t rows) const {
    const auto run = [&](const std::vector<ChainRunner>& stages) {
      for (const ChainRunner& stage : stages) {
        const runtime::SubnormalMode mode(false);
        stage.run(frame, row * length, (row + rows) * length, {scores, row * stride});
      }
    };
    run(before);
    const float hidden = -HUGE_VALF;
    frame.kernels.sweep(
        Arithmetic::copy,
        {{{&hidden, 0, 0}, {}, {}}, scores + length, stride, rows, stride - length});
    frame.kernels.softmax(scores, scores, rows, stride, false);
    run(after);
  }
};

}  // namespace

void emit_attention(CpuLowering& lowering, const passes::Attention& attention) {
  const Shape& scores = lowering.tensor(attention.scores).shape();
  const Shape& result = lowering.tensor(attention.output).shape();
  View queries = lowering.view(attention.queries);
  if (queries.shape.back() > 1 && queries.strides.back() != 1)
    queries = lowering.dense(attention.queries, row_major(queries.shape.size()));
  const View keys = lowering.view(attention.keys);
  const View values = lowering.view(attention.values);
  const View output = lowering.output(attention.output, attention.order);
  // Reading a row waits for a store that overlaps it, so rows of scores are whole vectors. The
  // softmax takes short rows in another way.
  constexpr int64_t kShortRow = 16;
  const int64_t stride =
      round_up(scores.back(), scores.back() > kShortRow ? lowering.kernels().lanes : 1);
  AttentionStep step{{queries, scores},
                     {{keys, scores}, lowering.kernels()},
                     {{values, result}, lowering.kernels()},
                     {output, result},
                     stage_runners(lowering, attention.before, stride),
                     stage_runners(lowering, attention.after, stride),
                     static_cast<float>(attention.scale),
                     scores.back(),
                     stride,
                     size_between(scores, 0, scores.size() - 2)};
  step.choose_tiles(lowering.threads());
  step.scratch = lowering.scratch(DType::f32, step.floats_for_a_thread() * lowering.threads());
  for (const BufferId buffer : {queries.buffer, keys.buffer, values.buffer, output.buffer})
    lowering.keep(buffer);
  lowering.emit(std::move(step));
}

}  // namespace ferry::cpu
