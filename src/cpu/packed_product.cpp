#include "cpu/packed_product.h"

#include <algorithm>
#include <array>

namespace ferry::cpu {
namespace {

constexpr int64_t kTallestBlock = 198;
constexpr int64_t kCachedFloats = 1 << 17;  // in a core's own cache

// Of `count` positions of a view, from number `first` on.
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

// The distance from each position of a view to the next, if that is always the same.
std::optional<int64_t> even_stride(const ops::StridedView& view) {
  const auto flat = reshaped_strides(view.shape, view.strides, {element_count(view.shape)});
  return flat ? std::optional(flat->front()) : std::nullopt;
}

// A task is a block of rows times a range of panels.
struct ProductStep {
  RowSource source;
  PackedFilters packed;
  int64_t rows;
  int64_t terms;
  int64_t columns;
  passes::Activation activation;
  int64_t row_stride = 0;
  BufferId term_offsets = kNoBuffer;  // if rows or terms are not evenly spaced
  BufferId bias = kNoBuffer;
  BufferId residual = kNoBuffer;
  BufferId output = kNoBuffer;
  int64_t block_rows = 0;
  int64_t panels_per_task = 0;

  void choose_blocks(int threads) {
    const auto panel_count = static_cast<int64_t>(packed.panels.size());
    // Each thread gets several tasks, so that threads finish together. Tiny tasks are avoided.
    constexpr double kLeastWork = 1 << 18;
    const double work =
        static_cast<double>(rows) * static_cast<double>(terms) * static_cast<double>(columns);
    const auto tasks = static_cast<int64_t>(
        std::clamp(work / kLeastWork, 1.0, threads == 1 ? 1.0 : 8.0 * threads));
    // Weights that overflow the cache are read again for each block, so then blocks are taller.
    const int64_t tallest = terms * columns > kCachedFloats / 2 ? kTallestBlock : 96;
    const int64_t blocks = std::max(ceil_div(rows, tallest), ceil_div(tasks, panel_count));
    block_rows = round_up(ceil_div(rows, blocks), kTileRows);
    panels_per_task =
        std::max<int64_t>(panel_count / ceil_div(tasks, ceil_div(rows, block_rows)), 1);
  }

  void operator()(const Frame& frame) const {
    const auto panel_count = static_cast<int64_t>(packed.panels.size());
    const int64_t ranges = ceil_div(panel_count, panels_per_task);
    frame.pool.run(ceil_div(rows, block_rows) * ranges, [&](int64_t task, int /*thread*/) {
      const int64_t first = task / ranges * block_rows;
      const int64_t count = std::min(block_rows, rows - first);
      const int64_t start = task % ranges * panels_per_task;
      const Panel* begin = &packed.panels[start];
      const Panel* last = begin + std::min(panels_per_task, panel_count - start) - 1;
      multiply(frame, first, count, begin, last);
      if (is_more_than_clamp(activation))
        activate(frame, first, count, begin->column, last->column + last->columns - begin->column);
    });
  }

  void multiply(const Frame& frame, int64_t first, int64_t count, const Panel* panel,
                const Panel* last) const {
    std::array<int64_t, kTallestBlock> row_offsets;
    if (term_offsets != kNoBuffer) list_offsets(source.rows, first, count, row_offsets.data());
    const Rows block{frame.at(source.buffer) + source.rows.offset + first * row_stride,
                     row_stride,
                     count,
                     terms,
                     frame.at(output) + first * columns,
                     columns};
    // A layer with few terms is limited by writing its output, and not by reading its weights.
    const bool is_thin = terms * columns < kCachedFloats / 8;
    for (; panel <= last; ++panel) {
      PanelProduct product = block.times(frame.at(packed.weights) + panel->weight_offset,
                                         panel->column, panel->columns);
      product.input += panel->group * source.group_stride;
      product.row_offsets = row_offsets.data();
      product.term_offsets = frame.at<int64_t>(term_offsets);
      product.bias = frame.at(bias) + panel->column;
      if (residual != kNoBuffer)
        product.residual = frame.at(residual) + first * columns + panel->column;
      std::tie(product.low, product.high) = clamp_bounds(activation);
      if (is_thin) product.next_output = block.output + count * (columns + panel->column);
      multiply_in_slices(frame.kernels, product);
    }
  }

  // A block of whole rows is one run, which wastes no lanes.
  void activate(const Frame& frame, int64_t first, int64_t count, int64_t column,
                int64_t width) const {
    const bool whole = width == columns;
    for (int64_t row = first; row < first + (whole ? 1 : count); ++row) {
      float* values = frame.at(output) + row * columns + column;
      frame.kernels.activate(activation, values, values, whole ? count * width : width);
    }
  }
};

}  // namespace

void emit_product(CpuLowering& lowering, const FusedOperation& fused, Layout layout,
                  const Filters& filters, const std::vector<double>& bias,
                  const RowSource& source) {
  ProductStep step{source,
                   PackedFilters(lowering, filters),
                   element_count(source.rows.shape),
                   filters.terms(),
                   filters.count,
                   fused.epilogue.activation};
  const std::optional<int64_t> row_stride = even_stride(source.rows);
  if (row_stride && even_stride(source.terms) == 1) {
    step.row_stride = *row_stride;
  } else {
    Ints offsets(step.terms);
    list_offsets(source.terms, 0, step.terms, offsets.data());
    step.term_offsets = lowering.table(Tensor::of_ints(offsets));
  }
  step.choose_blocks(lowering.threads());
  std::vector<double> padded_bias = bias;
  padded_bias.resize(bias.size() + lowering.kernels().lanes);
  step.bias = lowering.floats(padded_bias);
  step.residual = lowering.read(fused.epilogue.residual, layout);
  step.output = lowering.write(fused.epilogue.output, layout);
  lowering.keep(source.buffer);
  lowering.count_product(step.rows, filters.weights.count());
  lowering.emit(std::move(step));
}

}  // namespace ferry::cpu
