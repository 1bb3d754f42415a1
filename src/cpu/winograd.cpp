#include "cpu/winograd.h"

#include <algorithm>
#include <mutex>

#include "core/progress.h"
#include "cpu/winograd_layer.h"
#include "runtime/shares.h"

namespace ferry::cpu {
namespace {

constexpr int64_t kCachedWeights = 1 << 18;  // in a core's own cache

// A task is a block of patches times a range of filters. If a block has several ranges, its patches
// are spread first, for all of them. Patches with a huge value are then made again, directly.
struct WinogradStep : WinogradLayer {
  int64_t patches = 0;
  int64_t block = 0;
  int64_t filters_per_task = 0;
  BufferId weights = kNoBuffer;
  BufferId scratch = kNoBuffer;

  // Filters of one chunk.
  struct Range {
    int64_t first;
    int64_t last;
  };

  // The floats that a patch has at each point, before the product and after it.
  int64_t input_width() const { return layout.in_vectors(layout.channels); }
  int64_t sum_width() const { return std::min(layout.in_vectors(layout.filters), kChunk); }

  // In floats. An odd number of cache lines keeps the points out of each other's cache sets.
  int64_t plane(int64_t columns) const { return round_up(block * columns, 32) + 16; }
  int64_t input_floats() const { return layout.points() * plane(input_width()); }
  int64_t sum_floats() const { return layout.points() * plane(sum_width()); }
  int64_t blocks() const { return ceil_div(patches, block); }
  int64_t ranges() const { return ceil_div(layout.filters, filters_per_task); }

  // Each thread's sums, and then the inputs of each thread or of each block.
  int64_t scratch_floats(int threads) const {
    return std::max(threads * sum_floats() + (ranges() > 1 ? blocks() : threads) * input_floats(),
                    direct_floats());
  }

  void choose_blocks(int64_t examples, int threads) {
    patches = examples * down() * across();
    // Weights that overflow the cache are read again for each block, so then blocks are taller.
    const int64_t tallest = layout.floats() > kCachedWeights ? 66 : 24;
    const int64_t tasks = threads == 1 ? 1 : 2 * int64_t{threads};
    const int64_t panels = ceil_div(layout.filters, layout.panel_columns);
    int64_t count = std::max(ceil_div(patches, tallest), ceil_div(tasks, panels));
    if (count >= threads) count = round_up(count, threads);
    block = round_up(ceil_div(patches, count), kTileRows);
    filters_per_task =
        std::max<int64_t>(panels / ceil_div(tasks, blocks()), 1) * layout.panel_columns;
  }

  void operator()(const Frame& frame) const {
    float* all_inputs = frame.at(scratch) + frame.pool.size() * sum_floats();
    const bool shares_inputs = ranges() > 1;
    Ints uneven;
    std::mutex mutex;
    // Patches of one block.
    const auto spread = [&](int64_t first, int64_t count, float* target) {
      Corner at = corner(first);
      for (int64_t i = 0; i < count; ++i, at = after(at)) {
        if (spread_and_check(frame, at, target + i * input_width())) continue;
        const std::lock_guard<std::mutex> lock(mutex);
        uneven.push_back(first + i);
      }
    };
    if (shares_inputs) {
      frame.pool.run_ranges(
          patches, 2 * layout.points() * layout.channels, [&](int64_t first, int64_t last) {
            for (int64_t count = 0; first < last; first += count) {
              count = std::min(block - first % block, last - first);
              spread(first, count,
                     all_inputs + first / block * input_floats() + first % block * input_width());
            }
          });
    }
    run_in_shares(frame.pool, blocks() * ranges(), [&](int64_t task, int thread) {
      const int64_t first = task / ranges() * block;
      const int64_t count = std::min(block, patches - first);
      float* inputs = all_inputs + (shares_inputs ? first / block : thread) * input_floats();
      float* sums = frame.at(scratch) + thread * sum_floats();
      if (!shares_inputs) spread(first, count, inputs);
      const int64_t start = task % ranges() * filters_per_task;
      const int64_t end = std::min(start + filters_per_task, layout.filters);
      for (Range part{0, start}; part.last < end;) {
        part = {part.last, std::min(round_up(part.last + 1, kChunk), end)};
        multiply(frame, part, inputs, count, sums);
        Corner at = corner(first);
        for (int64_t i = 0; i < count; ++i, at = after(at))
          collect(frame, at, part, sums + i * sum_width());
      }
    });
    if (!uneven.empty()) redo(frame, uneven);
  }

  // False if the patch must be made directly.
  bool spread_and_check(const Frame& frame, Corner at, float* target) const {
    const auto pixels = pixels_at(frame, at);
    const PatchInput input{pixels.data(),
                           layout.channels,
                           target,
                           plane(input_width()),
                           frame.at(weights) + layout.floats(),
                           lines_at(at),
                           columns_at(at)};
    frame.kernels.spread_patch(layout.side, input);
    return filters.take_gradient || frame.kernels.is_even_patch(layout.side, input);
  }

  void multiply(const Frame& frame, Range part, const float* inputs, int64_t count,
                float* sums) const {
    Rows rows{nullptr, input_width(), count, layout.channels, nullptr, sum_width()};
    for (int64_t point = 0; point < layout.points(); ++point) {
      rows.input = inputs + point * plane(input_width());
      rows.output = sums + point * plane(sum_width());
      for (int64_t first = part.first; first < part.last; first += layout.panel_columns) {
        frame.kernels.multiply_panel(rows.times(frame.at(weights) + layout.offset(first, point),
                                                first - part.first,
                                                layout.in_vectors(layout.columns(first))));
      }
    }
  }

  void collect(const Frame& frame, Corner at, Range part, const float* sums) const {
    const int64_t start = output_offset(at) + part.first;
    const auto [low, high] = clamp_bounds(activation);
    const PatchOutput out{sums,
                          plane(sum_width()),
                          part.last - part.first,
                          frame.at(bias) + part.first,
                          residual == kNoBuffer ? nullptr : frame.at(residual) + start,
                          frame.at(output) + start,
                          lines_at(at),
                          columns_at(at),
                          width.output * layout.filters,
                          layout.filters,
                          low,
                          high};
    frame.kernels.collect_patch(layout.side, out);
    // With all the filters, a line is one run.
    const int64_t runs = out.channels == layout.filters ? 1 : out.pixels;
    for (int64_t i = 0; is_more_than_clamp(activation) && i < out.lines; ++i) {
      for (int64_t j = 0; j < runs; ++j) {
        float* y = out.output + i * out.line_stride + j * out.pixel_stride;
        frame.kernels.activate(activation, y, y, (runs == 1 ? out.pixels : 1) * out.channels);
      }
    }
  }

  // On as many threads as the scratch has room for.
  void redo(const Frame& frame, const Ints& uneven) const {
    const int64_t tasks =
        std::min<int64_t>(frame.pool.size(), scratch_floats(frame.pool.size()) / direct_floats());
    frame.pool.run(tasks, [&](int64_t task, int /*thread*/) {
      for (size_t i = task; i < uneven.size(); i += tasks, progress::beat())
        convolve_directly(frame, corner(uneven[i]), frame.at(scratch) + task * direct_floats());
    });
  }
};

}  // namespace

int winograd_side(const ops::Window& window, const Filters& filters, int64_t examples) {
  if (window.axes.size() != 2) return 0;
  const ops::WindowAxis& height = window.axes[0];
  const ops::WindowAxis& width = window.axes[1];
  for (const ops::WindowAxis& axis : {height, width}) {
    if (axis.kernel != 3 || axis.stride != 1 || axis.dilation != 1) return 0;
  }
  // The sum over channels is made in one piece.
  if (filters.groups > 1 || filters.channels > kLongestSlice) return 0;

  // In multiply-adds: to fetch a weight, to pack one, and to transform one point of one channel.
  constexpr double kFetch = 8;
  constexpr double kFetchFromMemory = 14;
  constexpr double kPack = 80;
  constexpr double kTransform = 14;
  const bool is_cached = filters.count * filters.terms() <= kCachedWeights;
  const double each_weight = filters.is_live() ? kFetch + kPack / static_cast<double>(examples)
                             : is_cached       ? kFetch
                                               : kFetchFromMemory;
  const double transforms = kTransform / static_cast<double>(filters.count) +
                            kTransform / static_cast<double>(filters.channels);
  double least = 9 * (static_cast<double>(height.output * width.output) + each_weight);
  int best = 0;
  for (const int side : {4, 6}) {
    const auto patches =
        static_cast<double>(ceil_div(height.output, side - 2) * ceil_div(width.output, side - 2));
    const double cost = side * side * (patches * (1 + transforms) + each_weight);
    if (cost < least) best = side;
    least = std::min(least, cost);
  }
  return best;
}

void emit_winograd(CpuLowering& lowering, const FusedOperation& fused, const ops::Window& window,
                   const Filters& filters, int side, BufferId image) {
  const PointWeights layout{side, filters.channels, filters.count, lowering.kernels().lanes,
                            lowering.kernels().panel_columns};
  WinogradStep step;
  step.layout = layout;
  step.filters = filters;
  step.height = window.axes[0];
  step.width = window.axes[1];
  step.activation = fused.epilogue.activation;
  step.choose_blocks(fused.call.shape(0)[0], lowering.threads());
  step.image = image;
  step.zeros = lowering.floats(std::vector<double>(layout.channels, 0));
  step.weights =
      pack_filters(lowering, filters, cat({"winograd", side}), layout.floats() + layout.channels,
                   [layout](const Filters& source, float* target, ThreadPool& pool) {
                     layout.pack(source, target, pool);
                   });
  lowering.keep(filters.live.buffer);
  step.bias = pack_bias(lowering, fused);
  step.residual = lowering.read(fused.epilogue.residual, Layout::channels_last);
  step.output = lowering.write(fused.epilogue.output, Layout::channels_last);
  step.scratch = lowering.scratch(DType::f32, step.scratch_floats(lowering.threads()));
  lowering.count_product(step.patches, layout.floats());
  lowering.emit(step);
}

}  // namespace ferry::cpu
