#include "cpu/packed_product.h"

#include <algorithm>
#include <array>

#include "cpu/coded_panels.h"

namespace ferry::cpu {
namespace {

constexpr int64_t kTallestBlock = 198;
constexpr int64_t kCachedFloats = 1 << 17;  // in a core's own cache
constexpr int64_t kMostPartialSums = kTallestBlock * 2 * kWidestPanel;

// The distance from each position of a view to the next, if that is always the same.
std::optional<int64_t> even_stride(const ops::StridedView& view) {
  const auto flat = reshaped_strides(view.shape, view.strides, {element_count(view.shape)});
  return flat ? std::optional(flat->front()) : std::nullopt;
}

// One slice's sums are exact in float32. They are added up as int32, which the output holds.
void add_whole_sums(const Kernels& kernels, const PanelProduct& slice, float* sums) {
  PanelProduct alone = slice;
  alone.adds = false;
  alone.output = sums;
  alone.output_stride = slice.columns;
  kernels.multiply_panel(alone);
  for (int64_t row = 0; row < slice.rows; ++row) {
    auto* totals = reinterpret_cast<uint32_t*>(slice.output + row * slice.output_stride);
    for (int64_t j = 0; j < slice.columns; ++j, ++sums) {
      const int32_t sum = std::fabs(*sums) <= 0x1p24F ? static_cast<int32_t>(*sums) : 0;
      totals[j] = (slice.adds ? totals[j] : 0) + static_cast<uint32_t>(sum);
    }
  }
}

// A task is a block of rows times a range of panels.
struct ProductStep {
  RowSource source;
  std::vector<Panel> panels;
  int64_t rows;
  int64_t terms;
  int64_t columns;
  passes::Activation activation;
  BufferId weights = kNoBuffer;
  std::optional<CodedPanels> coded = std::nullopt;  // in place of those
  BufferId partial_sums = kNoBuffer;                // if the output is whole numbers
  int64_t row_stride = 0;
  BufferId term_offsets = kNoBuffer;  // if rows or terms are not evenly spaced
  BufferId bias = kNoBuffer;
  BufferId residual = kNoBuffer;
  BufferId output = kNoBuffer;
  int64_t block_rows = 0;
  int64_t panels_per_task = 0;

  void choose_blocks(int threads) {
    const auto panel_count = static_cast<int64_t>(panels.size());
    // Each thread gets several tasks, so that threads finish together. Tiny tasks are avoided.
    constexpr double kLeastWork = 1 << 18;
    const double work =
        static_cast<double>(rows) * static_cast<double>(terms) * static_cast<double>(columns);
    const auto tasks = static_cast<int64_t>(
        std::clamp(work / kLeastWork, 1.0, threads == 1 ? 1.0 : 8.0 * threads));
    // Weights that overflow the cache are read again for each block, so then blocks are taller.
    // So they are where each block decodes the weights.
    const int64_t tallest = coded || terms * columns > kCachedFloats / 2 ? kTallestBlock : 96;
    const int64_t blocks = std::max(ceil_div(rows, tallest), ceil_div(tasks, panel_count));
    block_rows = round_up(ceil_div(rows, blocks), kTileRows);
    panels_per_task =
        std::max<int64_t>(panel_count / ceil_div(tasks, ceil_div(rows, block_rows)), 1);
  }

  void operator()(const Frame& frame) const {
    const auto panel_count = static_cast<int64_t>(panels.size());
    const int64_t ranges = ceil_div(panel_count, panels_per_task);
    frame.pool.run(ceil_div(rows, block_rows) * ranges, [&](int64_t task, int thread) {
      const int64_t first = task / ranges * block_rows;
      const int64_t count = std::min(block_rows, rows - first);
      const int64_t start = task % ranges * panels_per_task;
      const Panel* begin = &panels[start];
      const Panel* last = begin + std::min(panels_per_task, panel_count - start) - 1;
      multiply(frame, thread, first, count, begin, last);
      if (is_more_than_clamp(activation))
        activate(frame, first, count, begin->column, last->column + last->columns - begin->column);
    });
  }

  void multiply(const Frame& frame, int thread, int64_t first, int64_t count, const Panel* panel,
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
      PanelProduct product = block.times(coded ? nullptr : frame.at(weights) + panel->weight_offset,
                                         panel->column, panel->columns);
      product.input += panel->group * source.group_stride;
      product.row_offsets = row_offsets.data();
      product.term_offsets = frame.at<int64_t>(term_offsets);
      product.bias = frame.at(bias) + panel->column;
      if (residual != kNoBuffer)
        product.residual = frame.at(residual) + first * columns + panel->column;
      std::tie(product.low, product.high) = clamp_bounds(activation);
      if (is_thin) product.next_output = block.output + count * (columns + panel->column);
      if (coded || partial_sums != kNoBuffer) {
        multiply_codes(frame, thread, *panel, product);
      } else {
        multiply_in_slices(frame.kernels, product);
      }
    }
  }

  void multiply_codes(const Frame& frame, int thread, const Panel& panel,
                      const PanelProduct& product) const {
    const int64_t length = ceil_div(terms, ceil_div(terms, kCodedSlice));
    for (int64_t first = 0; first < terms; first += length) {
      PanelProduct slice = slice_of(product, first, length);
      slice.weights = coded
                          ? coded->decode(frame, thread, panel, first, slice.terms)
                          : product.weights + first * round_up(panel.columns, frame.kernels.lanes);
      if (partial_sums == kNoBuffer) {
        frame.kernels.multiply_panel(slice);
      } else {
        add_whole_sums(frame.kernels, slice, frame.at(partial_sums) + thread * kMostPartialSums);
      }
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
  ProductStep step{source,
                   divide_filters(filters, lowering.kernels()),
                   element_count(source.rows.shape),
                   filters.terms(),
                   filters.count,
                   fused.epilogue.activation};
  if (CodedPanels::can_hold(filters)) {
    step.coded.emplace(lowering, filters, step.panels);
  } else {
    step.weights = PackedFilters(lowering, filters).weights;
  }
  if (lowering.type_of(fused.epilogue.output) == DType::i32)
    step.partial_sums = lowering.scratch(DType::f32, kMostPartialSums * lowering.threads());
  const std::optional<int64_t> row_stride = even_stride(source.rows);
  if (row_stride && even_stride(source.terms) == 1) {
    step.row_stride = *row_stride;
  } else {
    Ints offsets(step.terms);
    list_offsets(source.terms, 0, step.terms, offsets.data());
    step.term_offsets = lowering.table(Tensor::of_ints(offsets));
  }
  step.choose_blocks(lowering.threads());
  step.bias = bias;
  step.residual = lowering.read(fused.epilogue.residual, layout);
  step.output = lowering.write(fused.epilogue.output, layout);
  lowering.keep(source.buffer);
  lowering.count_product(step.rows, filters.weights.count());
  lowering.emit(std::move(step));
}

}  // namespace ferry::cpu
