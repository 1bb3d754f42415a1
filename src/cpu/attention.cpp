// Attention, one head at a time. A task packs the head's keys and values, from wherever they lie,
// and takes a few queries at a time through both products, so that their scores stay in cache.
#include <algorithm>

#include "core/progress.h"
#include "core/strided.h"
#include "cpu/chain.h"
#include "cpu/groups.h"
#include "cpu/panels.h"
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
                                       const std::vector<passes::Attention::Stage>& stages) {
  std::vector<ChainRunner> runners;
  for (const auto& [scores, chain] : stages) {
    const Order order = row_major(chain.shape.size());
    View loose;
    loose.shape = chain.shape;
    loose.strides = dense_strides(chain.shape, order);
    std::vector<View> inputs;
    inputs.reserve(chain.inputs.size());
    for (const ValueId id : chain.inputs)
      inputs.push_back(id == scores ? loose : chain_operand(lowering, id, chain.shape, order));
    const std::vector<ChainRunner::Result> results{{chain.outputs[0].instruction, loose}};
    runners.emplace_back(chain.instructions, inputs, results, order);
  }
  return runners;
}

void run_stages(const Frame& frame, const std::vector<ChainRunner>& stages, Loose scores,
                int64_t count) {
  if (stages.empty()) return;
  const runtime::SubnormalMode mode(false);
  for (const ChainRunner& stage : stages)
    stage.run(frame, scores.first, scores.first + count, scores);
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
  int64_t matrices;
  int64_t tile_rows = 0;
  int64_t task_rows = 0;
  BufferId scratch = kNoBuffer;

  void choose_tiles(int threads) {
    constexpr int64_t kCachedScores = 6144;
    const int64_t rows = queries.rows();
    const int64_t tallest = std::clamp<int64_t>(kCachedScores / length, 48, 192);
    tile_rows = std::min(rows, round_up(ceil_div(rows, ceil_div(rows, tallest)), kTileRows));
    // Each task packs anew, so a head is divided only where threads would finish far apart.
    const int64_t parts = matrices % threads == 0 ? 1 : ceil_div(4 * int64_t{threads}, matrices);
    task_rows = round_up(ceil_div(rows, parts), tile_rows);
  }

  int64_t floats_for_a_thread() const {
    return round_up(keys.floats() + values.floats() + tile_rows * length, kWidestPanel);
  }

  void operator()(const Frame& frame) const {
    const int64_t parts = ceil_div(queries.rows(), task_rows);
    frame.pool.run(matrices * parts, [&](int64_t task, int thread) {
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
      const Loose tile{scores, (matrix * queries.rows() + row) * length};
      keys.multiply(kernels,
                    {x + row * queries.row_stride(), queries.row_stride(), rows, queries.columns(),
                     scores, length},
                    key_panels);
      run_stages(frame, before, tile, rows * length);
      kernels.softmax(scores, scores, rows, length, false);
      run_stages(frame, after, tile, rows * length);
      values.multiply(
          kernels,
          {scores, length, rows, length, y + row * output.row_stride(), output.row_stride()},
          value_panels);
    }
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
  AttentionStep step{{queries, scores},
                     {{keys, scores}, lowering.kernels()},
                     {{values, result}, lowering.kernels()},
                     {output, result},
                     stage_runners(lowering, attention.before),
                     stage_runners(lowering, attention.after),
                     static_cast<float>(attention.scale),
                     scores.back(),
                     size_between(scores, 0, scores.size() - 2)};
  step.choose_tiles(lowering.threads());
  step.scratch = lowering.scratch(DType::f32, step.floats_for_a_thread() * lowering.threads());
  for (const BufferId buffer : {queries.buffer, keys.buffer, values.buffer, output.buffer})
    lowering.keep(buffer);
  lowering.emit(std::move(step));
}

}  // namespace ferry::cpu
