#include "cpu/winograd.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "core/progress.h"
#include "cpu/panels.h"
#include "runtime/subnormal_mode.h"

namespace ferry::cpu {
namespace {

constexpr int kMostPoints = 36;
constexpr int64_t kMostCells = 16;        // outputs of a patch
constexpr int64_t kChunk = kWidestPanel;  // filters whose products are collected together

using Floats = float __attribute__((vector_size(16)));

// From a filter's three taps, `from` apart, to its values at the points, `to` apart.
template <int Side>
void transform_taps(const Floats* g, int64_t from, Floats* points, int64_t to) {
  const Floats first = g[0], middle = g[from], last = g[2 * from];
  const auto put_pair = [&](int64_t i, Floats even, Floats odd) {
    points[i * to] = even + odd;
    points[(i + 1) * to] = even - odd;
  };
  points[0] = Side == 4 ? -first : first;
  points[(Side - 1) * to] = last;
  if (Side == 4) return put_pair(1, (first + last) / 2, middle / 2);
  put_pair(1, (first + first + last) / -3, middle * (kNearPoint / -1.5F));
  put_pair(3, (first + last + last) / 6, middle * (kFarPoint / 6));
}

// Packed weights lie as they are read: [chunk][point][panel][channel][filter]. Each channel's
// importance follows them.
struct PointWeights {
  int side;
  int64_t channels;
  int64_t filters;
  int64_t lanes;
  int64_t panel_columns;

  int64_t points() const { return int64_t{side} * side; }
  int64_t floats() const { return points() * channels * round_up(filters, lanes); }
  int64_t columns(int64_t first) const { return std::min(panel_columns, filters - first); }

  // Of the panel that starts with filter `first`.
  int64_t offset(int64_t first, int64_t point) const {
    const int64_t chunk = first / kChunk * kChunk;
    const int64_t width = round_up(std::min(kChunk, filters - chunk), lanes);
    return (chunk * points() + point * width + first - chunk) * channels;
  }

  void pack(const Filters& source, float* target, ThreadPool& pool) const {
    const runtime::SubnormalMode mode(true);
    const int64_t panels = ceil_div(filters, panel_columns);
    std::vector<float> squares(panels * channels);
    pool.run(panels, [&](int64_t panel, int /*thread*/) {
      const int64_t first = panel * panel_columns;
      side == 4 ? pack_points<4>(source, first, target, &squares[panel * channels])
                : pack_points<6>(source, first, target, &squares[panel * channels]);
    });
    for (int64_t i = channels; i < panels * channels; ++i) squares[i % channels] += squares[i];
    const float most = *std::max_element(squares.begin(), squares.begin() + channels);
    // Even in a channel that no filter uses, a value that may overflow must be noticed.
    constexpr float kLeastImportance = 1e-12F;
    for (int64_t i = 0; i < channels; ++i)
      target[floats() + i] = std::max(kLeastImportance, std::sqrt(squares[i] / most));
  }

  // Of one panel. `squares` gets the sum of its squared weights for each channel.
  template <int Side>
  void pack_points(const Filters& source, int64_t first, float* target, float* squares) const {
    const int64_t across = round_up(columns(first), lanes) / 4;
    std::array<Floats*, kMostPoints> planes{};
    for (int64_t point = 0; point < points(); ++point)
      planes[point] = reinterpret_cast<Floats*>(target + offset(first, point));
    std::vector<Floats> taps(9 * channels * across);
    pack_panel(source, {0, first, columns(first), 0}, 4 * across,
               reinterpret_cast<float*>(taps.data()));
    for (int64_t channel = 0; channel < channels; ++channel) {
      Floats sum{};
      for (int64_t tap = channel; tap < 9 * channels; tap += channels) {
        for (int64_t i = tap * across; i < (tap + 1) * across; ++i) sum += taps[i] * taps[i];
      }
      squares[channel] = sum[0] + sum[1] + sum[2] + sum[3];
    }
    // A few rows at a time, since the planes all compete for one set of the cache.
    constexpr int64_t kRun = 64;
    Floats runs[Side * Side * kRun];
    const int64_t total = channels * across;
    for (int64_t start = 0; start < total; start += kRun) {
      const int64_t count = std::min(kRun, total - start);
      for (int64_t i = 0; i < count; ++i) {
        Floats lines[Side * 3];
        for (int64_t k = 0; k < 3; ++k)
          transform_taps<Side>(&taps[k * total + start + i], 3 * total, &lines[k], 3);
        for (int64_t j = 0; j < Side; ++j)
          transform_taps<Side>(&lines[3 * j], 1, &runs[j * Side * kRun + i], kRun);
      }
      for (int64_t point = 0; point < points(); ++point)
        std::copy_n(&runs[point * kRun], count, planes[point] + start);
    }
  }
};

// A task is a block of patches times a range of filters. If a block has several ranges, its patches
// are spread first, for all of them. Patches with a huge value are then made again, directly.
struct WinogradStep {
  PointWeights layout{};
  Filters filters;
  ops::WindowAxis height;
  ops::WindowAxis width;
  passes::Activation activation;
  int64_t patches = 0;
  int64_t block = 0;
  int64_t filters_per_task = 0;
  BufferId image = kNoBuffer;
  BufferId zeros = kNoBuffer;
  BufferId weights = kNoBuffer;
  BufferId bias = kNoBuffer;
  BufferId residual = kNoBuffer;
  BufferId output = kNoBuffer;
  BufferId scratch = kNoBuffer;

  // Filters of one chunk.
  struct Range {
    int64_t first;
    int64_t last;
  };

  struct Corner {
    int64_t example;
    int64_t y;
    int64_t x;
  };

  int64_t span() const { return layout.side - 2; }
  int64_t across() const { return ceil_div(width.output, span()); }
  int64_t down() const { return ceil_div(height.output, span()); }
  Corner corner(int64_t patch) const {
    return {patch / across() / down(), patch / across() % down() * span(),
            patch % across() * span()};
  }

  int64_t lines_at(Corner at) const { return std::min(span(), height.output - at.y); }
  int64_t columns_at(Corner at) const { return std::min(span(), width.output - at.x); }
  int64_t output_offset(Corner at) const {
    return ((at.example * height.output + at.y) * width.output + at.x) * layout.filters;
  }

  // In floats. An odd number of cache lines keeps the points out of each other's cache sets.
  int64_t plane(int64_t columns) const { return round_up(block * columns, 32) + 16; }
  int64_t input_floats() const { return layout.points() * plane(layout.channels); }
  int64_t sum_floats() const { return layout.points() * plane(kChunk); }
  int64_t blocks() const { return ceil_div(patches, block); }
  int64_t ranges() const { return ceil_div(layout.filters, filters_per_task); }

  int64_t direct_floats() const { return filters.terms() * (kMostCells + kTileRows); }

  // Each thread's sums, and then the inputs of each thread or of each block.
  int64_t scratch_floats(int threads) const {
    return std::max(threads * sum_floats() + (ranges() > 1 ? blocks() : threads) * input_floats(),
                    direct_floats());
  }

  void choose_blocks(int64_t examples, int threads) {
    patches = examples * down() * across();
    // Weights that overflow the cache are read again for each block, so then blocks are taller.
    constexpr int64_t kCachedWeights = 1 << 18;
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
    const auto spread = [&](int64_t patch, float* target) {
      if (spread_and_check(frame, patch, target)) return;
      const std::lock_guard<std::mutex> lock(mutex);
      uneven.push_back(patch);
    };
    if (shares_inputs) {
      frame.pool.run_ranges(
          patches, 2 * layout.points() * layout.channels, [&](int64_t first, int64_t last) {
            for (int64_t i = first; i < last; ++i)
              spread(i, all_inputs + i / block * input_floats() + i % block * layout.channels);
          });
    }
    frame.pool.run(blocks() * ranges(), [&](int64_t task, int thread) {
      const int64_t first = task / ranges() * block;
      const int64_t count = std::min(block, patches - first);
      float* inputs = all_inputs + (shares_inputs ? first / block : thread) * input_floats();
      float* sums = frame.at(scratch) + thread * sum_floats();
      for (int64_t i = 0; i < count && !shares_inputs; ++i)
        spread(first + i, inputs + i * layout.channels);
      const int64_t start = task % ranges() * filters_per_task;
      const int64_t end = std::min(start + filters_per_task, layout.filters);
      for (Range part{0, start}; part.last < end;) {
        part = {part.last, std::min(round_up(part.last + 1, kChunk), end)};
        multiply(frame, part, inputs, count, sums);
        for (int64_t i = 0; i < count; ++i) collect(frame, first + i, part, sums + i * kChunk);
      }
    });
    if (!uneven.empty()) redo(frame, uneven);
  }

  std::array<const float*, kMostPoints> pixels_at(const Frame& frame, Corner at) const {
    std::array<const float*, kMostPoints> pixels;
    pixels.fill(frame.at(zeros));
    const float* example =
        frame.at(image) + at.example * height.input * width.input * layout.channels;
    const int64_t top = height.source(at.y, 0);
    const int64_t left = width.source(at.x, 0);
    const int64_t bottom = std::min(top + layout.side, height.input);
    const int64_t right = std::min(left + layout.side, width.input);
    for (int64_t y = std::max<int64_t>(top, 0); y < bottom; ++y) {
      for (int64_t x = std::max<int64_t>(left, 0); x < right; ++x)
        pixels[(y - top) * layout.side + x - left] =
            example + (y * width.input + x) * layout.channels;
    }
    return pixels;
  }

  // False if the patch must be made directly.
  bool spread_and_check(const Frame& frame, int64_t patch, float* target) const {
    const Corner at = corner(patch);
    const auto pixels = pixels_at(frame, at);
    const PatchInput input{pixels.data(),
                           layout.channels,
                           target,
                           plane(layout.channels),
                           frame.at(weights) + layout.floats(),
                           lines_at(at),
                           columns_at(at)};
    frame.kernels.spread_patch(layout.side, input);
    return frame.kernels.is_even_patch(layout.side, input);
  }

  void multiply(const Frame& frame, Range part, const float* inputs, int64_t count,
                float* sums) const {
    Rows rows{nullptr, layout.channels, count, layout.channels, nullptr, kChunk};
    for (int64_t point = 0; point < layout.points(); ++point) {
      rows.input = inputs + point * plane(layout.channels);
      rows.output = sums + point * plane(kChunk);
      for (int64_t first = part.first; first < part.last; first += layout.panel_columns) {
        frame.kernels.multiply_panel(rows.times(frame.at(weights) + layout.offset(first, point),
                                                first - part.first,
                                                round_up(layout.columns(first), layout.lanes)));
      }
    }
  }

  void collect(const Frame& frame, int64_t patch, Range part, const float* sums) const {
    const Corner at = corner(patch);
    const int64_t start = output_offset(at) + part.first;
    const auto [low, high] = clamp_bounds(activation);
    const PatchOutput out{sums,
                          plane(kChunk),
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
    for (int64_t i = 0; is_more_than_clamp(activation) && i < out.lines * out.pixels; ++i) {
      float* y = out.output + i / out.pixels * out.line_stride + i % out.pixels * out.pixel_stride;
      frame.kernels.activate(activation, y, y, out.channels);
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

  // Lays a patch's windows out as panels of `across` cells: [panel][channel][tap][cell].
  void unfold(const Frame& frame, Corner at, int64_t across, float* panels) const {
    const auto pixels = pixels_at(frame, at);
    std::fill_n(panels, filters.terms() * kMostCells, 0.0F);
    for (int64_t cell = 0; cell < span() * span(); ++cell) {
      float* column = panels + cell / across * across * filters.terms() + cell % across;
      for (int64_t tap = 0; tap < 9; ++tap) {
        const float* pixel =
            pixels[(cell / span() + tap / 3) * layout.side + cell % span() + tap % 3];
        for (int64_t i = 0; i < layout.channels; ++i) column[(9 * i + tap) * across] = pixel[i];
      }
    }
  }

  // The model's own filters are the rows of this product, so that no second set is kept packed.
  void convolve_directly(const Frame& frame, Corner at, float* panels) const {
    const int64_t terms = filters.terms();
    const int64_t cells = span() * span();
    const int64_t across = std::min(round_up(cells, layout.lanes), layout.panel_columns);
    unfold(frame, at, across, panels);
    float* rows = panels + terms * kMostCells;
    float* corner_output = frame.at(output) + output_offset(at);
    for (int64_t first = 0; first < layout.filters; first += kTileRows) {
      const int64_t count = std::min<int64_t>(kTileRows, layout.filters - first);
      copy_scaled_filters(frame.kernels, first, count, rows);
      float sums[kTileRows * kMostCells];
      const Rows product{rows, terms, count, terms, sums, kMostCells};
      for (int64_t cell = 0; cell < cells; cell += across)
        multiply_in_slices(frame.kernels, product.times(panels + cell * terms, cell, across));
      for (int64_t y = 0; y < lines_at(at); ++y) {
        for (int64_t x = 0; x < columns_at(at); ++x) {
          float* pixel = corner_output + (y * width.output + x) * layout.filters + first;
          for (int64_t i = 0; i < count; ++i)
            pixel[i] = sums[i * kMostCells + y * span() + x] + frame.at(bias)[first + i];
        }
      }
    }
    const int64_t length = columns_at(at) * layout.filters;
    for (int64_t y = 0; y < lines_at(at); ++y) {
      const int64_t start = output_offset({at.example, at.y + y, at.x});
      float* line = frame.at(output) + start;
      if (residual != kNoBuffer)
        frame.kernels.combine(Arithmetic::add, line, 1, frame.at(residual) + start, 1, line,
                              length);
      frame.kernels.activate(activation, line, line, length);
    }
  }

  void copy_scaled_filters(const Kernels& kernels, int64_t first, int64_t count,
                           float* rows) const {
    const DType type = filters.weights.dtype();
    const int64_t terms = filters.terms();
    convert_elements(type, filters.weights.data() + first * terms * size_of(type), DType::f32, rows,
                     count * terms);
    for (int64_t i = 0; i < count; ++i, rows += terms) {
      const auto scale = static_cast<float>(filters.scale[first + i]);
      if (scale != 1) kernels.combine(Arithmetic::multiply, rows, 1, &scale, 0, rows, terms);
    }
  }
};

}  // namespace

int winograd_side(const ops::Call& call) {
  if (call.inputs[0].rank() != 4) return 0;
  const auto [height, width] = ops::planar_window(call);
  for (const ops::WindowAxis& axis : {height, width}) {
    if (axis.kernel != 3 || axis.stride != 1 || axis.dilation != 1) return 0;
  }
  // The sum over channels is made in one piece.
  const Shape& weights = call.shape(1);
  if (weights[1] != call.shape(0)[1] || weights[1] > kLongestSlice) return 0;

  // In multiply-adds: to fetch a weight, and to transform one point of one channel.
  constexpr double kFetch = 8;
  constexpr double kTransform = 14;
  const double transforms =
      kTransform / static_cast<double>(weights[0]) + kTransform / static_cast<double>(weights[1]);
  double least = 9 * (static_cast<double>(height.output * width.output) + kFetch);
  int best = 0;
  for (const int side : {4, 6}) {
    const auto patches =
        static_cast<double>(ceil_div(height.output, side - 2) * ceil_div(width.output, side - 2));
    const double cost = side * side * (patches * (1 + transforms) + kFetch);
    if (cost < least) best = side;
    least = std::min(least, cost);
  }
  return best;
}

void emit_winograd(CpuLowering& lowering, const FusedOperation& fused, int side) {
  const Tensor& source = fused.call.inputs[1];
  const PointWeights layout{side, source.shape()[1], source.shape()[0], lowering.kernels().lanes,
                            lowering.kernels().panel_columns};
  const std::vector<double>& scale = fused.epilogue.affine.scale;
  WinogradStep step;
  step.layout = layout;
  step.filters = convolution_filters(fused);
  std::tie(step.height, step.width) = ops::planar_window(fused.call);
  step.activation = fused.epilogue.activation;
  step.choose_blocks(fused.call.shape(0)[0], lowering.threads());
  step.image = lowering.read(fused.operation.inputs[0], Layout::channels_last);
  step.zeros = lowering.floats(std::vector<double>(layout.channels, 0));
  step.weights = lowering.packed(source, cat({"winograd", side, recipe_of(scale)}), DType::f32,
                                 layout.floats() + layout.channels,
                                 [filters = step.filters, layout](char* memory, ThreadPool& pool) {
                                   layout.pack(filters, reinterpret_cast<float*>(memory), pool);
                                 });
  step.bias = lowering.floats(fused.bias(1));
  step.residual = lowering.read(fused.epilogue.residual, Layout::channels_last);
  step.output = lowering.write(fused.epilogue.output, Layout::channels_last);
  step.scratch = lowering.scratch(DType::f32, step.scratch_floats(lowering.threads()));
  lowering.count_product(step.patches, layout.floats());
  lowering.emit(step);
}

}  // namespace ferry::cpu
