#include "cpu/packed_product.h"

#include <algorithm>
#include <array>

#include "cpu/chain.h"
#include "cpu/panel_weights.h"
#include "runtime/shares.h"

namespace ferry::cpu {
namespace {

constexpr int64_t kMostCachedWeights = 1 << 16;  // in a core's own cache, beside the rows

// The distance from each position of a view to the next, if that is always the same.
std::optional<int64_t> even_stride(const ops::StridedView& view) {
  const auto flat = reshaped_strides(view.shape, view.strides, {element_count(view.shape)});
  return flat ? std::optional(flat->front()) : std::nullopt;
}

// A task is a block of rows times a range of panels.
struct ProductStep {
  RowSource source;
  PanelWeights weights;
  int64_t rows;
  int64_t terms;
  int64_t taps;
  int64_t columns;
  passes::Activation activation;
  int64_t row_stride = 0;
  BufferId term_offsets = kNoBuffer;  // if rows or terms are not evenly spaced
  BufferId bias = kNoBuffer;
  BufferId residual = kNoBuffer;
  BufferId output = kNoBuffer;
  std::shared_ptr<const PackedBuffer> next_weights = nullptr;
  Tail tail = {};
  int64_t block_rows = 0;
  int64_t panels_per_task = 0;

  int64_t panel_count() const { return static_cast<int64_t>(weights.panels().size()); }
  bool are_weights_cached() const {
    return weights.are_floats() && terms * columns <= kMostCachedWeights;
  }

  void choose_blocks(int threads) {
    // Each thread gets several tasks, so that threads finish together. Tiny tasks are avoided.
    constexpr double kLeastWork = 1 << 18;
    const double work =
        static_cast<double>(rows) * static_cast<double>(terms) * static_cast<double>(columns);
    const auto tasks = static_cast<int64_t>(
        std::clamp(work / kLeastWork, 1.0, threads == 1 ? 1.0 : 8.0 * threads));
    // Blocks are taller where each must fetch the weights again, or decode them.
    const int64_t tallest = are_weights_cached() ? 96 : kTallestBlock;
    const int64_t blocks = std::max(ceil_div(rows, tallest), ceil_div(tasks, panel_count()));
    block_rows = round_up(ceil_div(rows, blocks), kTileRows);
    panels_per_task =
        std::max<int64_t>(panel_count() / ceil_div(tasks, ceil_div(rows, block_rows)), 1);
  }

  void operator()(const Frame& frame) const {
    const int64_t blocks = ceil_div(rows, block_rows);
    const int64_t ranges = ceil_div(panel_count(), panels_per_task);
    run_in_shares(frame.pool, blocks * ranges, [&](int64_t task, int thread) {
      const int64_t first = task / ranges * block_rows;
      const int64_t count = std::min(block_rows, rows - first);
      const int64_t start = task % ranges * panels_per_task;
      const Panel* begin = &weights.panels()[start];
      PanelWeights::Range range{begin,
                                begin + std::min(panels_per_task, panel_count() - start) - 1};
      if (blocks == 1 && task + 1 == ranges * (thread + 1) / frame.pool.size())
        range.then = share_of_next_weights(frame, thread);
      multiply(frame, thread, first, count, range);
      tail(frame, first, count, begin->column, range.columns());
    });
  }

  // With few rows, a layer would start by waiting for its weights. So each thread's last task
  // fetches those that the thread will most likely take first in the next layer.
  const float* share_of_next_weights(const Frame& frame, int thread) const {
    if (next_weights->buffer == kNoBuffer) return nullptr;
    const int64_t offset = next_weights->bytes * thread / frame.pool.size() / size_of(DType::f32);
    return frame.at(next_weights->buffer) + offset;
  }

  void multiply(const Frame& frame, int thread, int64_t first, int64_t count,
                PanelWeights::Range range) const {
    std::array<int64_t, kTallestBlock> row_offsets;
    if (term_offsets != kNoBuffer) list_offsets(source.rows, first, count, row_offsets.data());
    const Rows block{frame.at(source.buffer) + source.rows.offset + first * row_stride,
                     row_stride,
                     count,
                     terms,
                     frame.at(output) + first * columns,
                     columns};
    const bool is_clipped = !source.taps_inside.empty();
    for (const Panel* panel = range.first; panel <= range.last; ++panel) {
      PanelWeights::Range part{panel, panel};
      while (!is_clipped && panel < range.last && panel[1].group == panel->group)
        part.last = ++panel;
      if (panel == range.last) part.then = range.then;
      const int64_t column = part.first->column;
      PanelProduct product = block.times(nullptr, column, part.columns());
      product.input += panel->group * source.group_stride;
      product.row_offsets = row_offsets.data();
      product.term_offsets = frame.at<int64_t>(term_offsets);
      product.bias = frame.at(bias) + column;
      if (residual != kNoBuffer) product.residual = frame.at(residual) + first * columns + column;
      std::tie(product.low, product.high) = clamp_bounds(activation);
      if (is_clipped) {
        multiply_taps(frame, thread, first, *panel, product);
        continue;
      }
      if (first > 0 && are_weights_cached()) look_to_next_block(block, column, product);
      weights.multiply(frame, thread, part, product);
    }
  }

  // With its weights in cache, a layer waits for whichever is larger of its input and its output.
  void look_to_next_block(const Rows& block, int64_t column, PanelProduct& product) const {
    const bool reads_more = term_offsets == kNoBuffer && row_stride > columns;
    const int64_t stride = reads_more ? row_stride : columns;
    product.ahead_floats = block.count * stride / columns;
    product.ahead = (reads_more ? block.input : block.output) + block.count * stride +
                    column * product.ahead_floats;
  }

  // Each tap adds to the runs of rows for which it falls inside the image. Products of no terms
  // start the sums and finish them.
  void multiply_taps(const Frame& frame, int thread, int64_t first, const Panel& panel,
                     const PanelProduct& product) const {
    std::array<uint64_t, kTallestBlock> inside;
    for (int64_t i = 0; i < product.rows; ++i)
      inside[i] = source.taps_inside[(first + i) % source.taps_inside.size()];
    frame.kernels.multiply_panel(slice_of(product, 0, 0));
    const int64_t channels = terms / taps;
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t row = 0; row < product.rows; ++row) {
        PanelProduct run = slice_of(product, tap * channels, channels);
        run.row_offsets += row;
        run.output += row * columns;
        for (run.rows = 0; row < product.rows && (inside[row] >> tap & 1) != 0; ++row) ++run.rows;
        if (run.rows == 0) continue;
        run.adds = true;
        run.bias = run.residual = nullptr;
        std::tie(run.low, run.high) = clamp_bounds({});
        weights.multiply(frame, thread, {&panel, &panel}, run, tap * channels);
      }
    }
    frame.kernels.multiply_panel(slice_of(product, terms, 0));
  }
};

}  // namespace

void list_offsets(const ops::StridedView& view, int64_t first, int64_t count, int64_t* offsets) {
  const int64_t width = view.shape.back();
  const int64_t step = view.strides.back();
  for (const int64_t end = first + count; first < end;) {
    int64_t offset = 0;
    int64_t rest = first;
    for (size_t axis = view.shape.size(); axis-- > 0; rest /= view.shape[axis])
      offset += rest % view.shape[axis] * view.strides[axis];
    for (const int64_t stop = std::min(end, round_up(first + 1, width)); first < stop; ++first)
      *offsets++ = std::exchange(offset, offset + step);
  }
}

void emit_product(CpuLowering& lowering, const FusedOperation& fused, Layout layout,
                  const Filters& filters, BufferId bias, const RowSource& source) {
  const int64_t rows = element_count(source.rows.shape);
  ProductStep step{source,
                   {lowering, filters, std::min(rows, kTallestBlock)},
                   rows,
                   filters.terms(),
                   filters.taps,
                   filters.count,
                   fused.epilogue.activation};
  const std::optional<int64_t> row_stride = even_stride(source.rows);
  if (row_stride && even_stride(source.terms) == 1 && source.taps_inside.empty()) {
    step.row_stride = *row_stride;
  } else {
    Ints offsets(step.terms);
    list_offsets(source.terms, 0, step.terms, offsets.data());
    step.term_offsets = lowering.table(Tensor::of_ints(offsets));
  }
  step.choose_blocks(lowering.threads());
  step.next_weights = lowering.next_packed();
  step.bias = bias;
  step.residual = lowering.read(fused.epilogue.residual, layout);
  step.output = lowering.write(fused.epilogue.output, layout);
  step.tail = Tail(lowering, fused, layout);
  lowering.keep(source.buffer);
  lowering.allow_overwriting(step.residual, step.output);
  lowering.count_product(step.rows, filters.weights.count());
  lowering.emit(std::move(step));
}

}  // namespace ferry::cpu
