// ConvTranspose, on any number of axes, with channels last. In all its windows here, an axis's
// `input` is this operator's output.
#include "cpu/transposed_convolution.h"

#include <algorithm>
#include <array>

#include "core/limits.h"
#include "core/progress.h"
#include "cpu/chain.h"
#include "cpu/convolution.h"
#include "cpu/training/rules.h"

namespace ferry::cpu {
namespace {

// With no stride, it is a convolution by the reversed filters. That has this window, which is given
// only if it multiplies little more padding than the operator does.
std::optional<ops::Window> window_of_reversal(ops::Window window) {
  double growth = 1;
  for (ops::WindowAxis& axis : window.axes) {
    growth *= static_cast<double>(axis.input) / static_cast<double>(axis.output);
    std::swap(axis.input, axis.output);
    axis.pad_before = (axis.kernel - 1) * axis.dilation - axis.pad_before;
    if (axis.stride != 1 || axis.pad_before < 0) return std::nullopt;
  }
  return growth <= 1.4 ? std::optional(window) : std::nullopt;
}

// Each pixel of the input is multiplied by a line of taps at once, and the products are added where
// they land. So no zero between strides is multiplied, and a few filters still fill the vectors.
// A task makes whole lines of the output. Lines run along the last axis.
struct SpreadingStep {
  static constexpr int64_t kRows = 48;
  static constexpr int64_t kColumns = 256;  // of products, gathered before they are added

  std::vector<ops::WindowAxis> outer;
  ops::WindowAxis width;
  int64_t groups = 0;
  int64_t channels = 0;  // of one group, as are `filters`
  int64_t filters = 0;
  int64_t lines = 0;
  int64_t lines_per_task = 0;
  int64_t tap_lines = 0;
  // There is a matrix for each line of taps and each group. Its columns are [tap][filter].
  std::vector<Panel> panels;
  int64_t panels_each = 0;
  passes::Activation activation;
  Tail tail;
  BufferId weights = kNoBuffer;
  BufferId bias = kNoBuffer;
  BufferId term_offsets = kNoBuffer;
  BufferId input = kNoBuffer;
  BufferId residual = kNoBuffer;
  BufferId output = kNoBuffer;
  BufferId scratch = kNoBuffer;

  // Some pixels of the input: where each is, and the line and the pixel where its first tap lands.
  struct Pixels {
    int64_t count = 0;
    std::array<int64_t, kRows> sources;
    std::array<float*, kRows> lines;
    std::array<int64_t, kRows> places;
  };

  int64_t pixel_floats() const { return groups * filters; }
  int64_t line_floats() const { return width.input * pixel_floats(); }
  int64_t columns() const { return width.kernel * filters; }

  void choose_blocks(int64_t examples, int threads) {
    lines = examples;
    lines_per_task = ceil_div(2 * kRows, width.output);
    for (const ops::WindowAxis& axis : outer) {
      lines *= axis.input;
      lines_per_task = std::min(lines_per_task * axis.stride, limits::kElements);
    }
    lines_per_task = ceil_div(lines, round_up(ceil_div(lines, lines_per_task), threads));
  }

  void pack(const Filters& source, const Panel& panel, int64_t stride, float* target) const {
    Filters tap = source;
    tap.taps = 1;
    std::fill_n(target, stride * channels, 0.0F);
    const int64_t group = panel.group % groups;
    for (int64_t done = 0, count = 0; done < panel.columns; done += count) {
      const int64_t column = panel.column % columns() + done;
      count = std::min(filters - column % filters, panel.columns - done);
      tap.first = (panel.group / groups * width.kernel + column / filters) * source.tap_stride;
      pack_panel(tap, {group, group * filters + column % filters, count, 0}, stride, target + done);
    }
  }

  // The line of the input that a line of taps takes to a line of the output, or -1.
  int64_t source_line(int64_t line, int64_t tap_line) const {
    int64_t source = 0;
    int64_t step = 1;
    for (auto axis = outer.rbegin(); axis != outer.rend(); ++axis) {
      const int64_t moved = line % axis->input - axis->source(0, tap_line % axis->kernel);
      if (moved < 0 || moved % axis->stride != 0 || moved / axis->stride >= axis->output) return -1;
      source += moved / axis->stride * step;
      step *= axis->output;
      line /= axis->input;
      tap_line /= axis->kernel;
    }
    return source + line * step;
  }

  void operator()(const Frame& frame) const {
    frame.pool.run(ceil_div(lines, lines_per_task), [&](int64_t task, int thread) {
      const int64_t first = task * lines_per_task;
      const int64_t last = std::min(first + lines_per_task, lines);
      const int64_t start = first * line_floats();
      const int64_t count = (last - first) * line_floats();
      float* y = frame.at(output) + start;
      std::copy_n(frame.at(bias), pixel_floats(), y);
      for (int64_t done = pixel_floats(); done < count; done *= 2)
        std::copy_n(y, std::min(done, count - done), y + done);
      for (int64_t tap_line = 0; tap_line < tap_lines; ++tap_line)
        spread_lines(frame, first, last, tap_line, frame.at(scratch) + thread * kRows * kColumns);
      if (residual != kNoBuffer)
        frame.kernels.combine(Arithmetic::add, y, 1, frame.at(residual) + start, 1, y, count);
      if (!is_more_than_clamp(activation)) frame.kernels.activate(activation, y, y, count);
      tail(frame, start, start + count);
    });
  }

  void spread_lines(const Frame& frame, int64_t first, int64_t last, int64_t tap_line,
                    float* products) const {
    Pixels pixels;
    const auto flush = [&] {
      for (int64_t group = 0; group < groups; ++group)
        spread_pixels(frame, pixels, tap_line * groups + group, products);
      pixels.count = 0;
      progress::beat();
    };
    for (int64_t line = first; line < last; ++line) {
      const int64_t source = source_line(line, tap_line);
      for (int64_t x = 0; source >= 0 && x < width.output; ++x) {
        pixels.sources[pixels.count] = (source * width.output + x) * groups * channels;
        pixels.lines[pixels.count] = frame.at(output) + line * line_floats();
        pixels.places[pixels.count] = width.source(x, 0);
        if (++pixels.count == kRows) flush();
      }
    }
    if (pixels.count > 0) flush();
  }

  void spread_pixels(const Frame& frame, const Pixels& pixels, int64_t matrix,
                     float* products) const {
    const int64_t group = matrix % groups;
    const Rows rows{
        frame.at(input) + group * channels, 0, pixels.count, channels, products, kColumns};
    int64_t first = 0;
    int64_t gathered = 0;
    for (int64_t i = matrix * panels_each; i < (matrix + 1) * panels_each; ++i) {
      const Panel& panel = panels[i];
      if (gathered + panel.columns > kColumns) {
        add_products(frame, pixels, group, first, gathered, products);
        first += std::exchange(gathered, 0);
      }
      PanelProduct product =
          rows.times(frame.at(weights) + panel.weight_offset, gathered, panel.columns);
      product.row_offsets = pixels.sources.data();
      product.term_offsets = frame.at<int64_t>(term_offsets);
      multiply_in_slices(frame.kernels, product);
      gathered += panel.columns;
    }
    add_products(frame, pixels, group, first, gathered, products);
  }

  // Those of `count` columns, from number `first` on.
  void add_products(const Frame& frame, const Pixels& pixels, int64_t group, int64_t first,
                    int64_t count, const float* products) const {
    const bool taps_adjoin = width.dilation == 1 && groups == 1;
    for (int64_t done = 0, run = 0; done < count; done += run) {
      const int64_t tap = (first + done) / filters;
      const int64_t filter = (first + done) % filters;
      run = taps_adjoin ? count : std::min(filters - filter, count - done);
      for (int64_t i = 0; i < pixels.count; ++i) {
        const int64_t at =
            (pixels.places[i] + tap * width.dilation) * pixel_floats() + group * filters + filter;
        const int64_t low = std::max<int64_t>(at, 0);
        const int64_t high = std::min(at + run, line_floats());
        if (low >= high) continue;
        frame.kernels.add_scaled(products + i * kColumns + done + low - at, 1,
                                 pixels.lines[i] + low, high - low);
      }
    }
  }
};

void emit_spreading(CpuLowering& lowering, const FusedOperation& fused, const ops::Window& window,
                    const Filters& filters) {
  SpreadingStep step;
  step.outer.assign(window.axes.begin(), window.axes.end() - 1);
  step.width = window.axes.back();
  step.groups = filters.groups;
  step.channels = filters.channels;
  step.filters = filters.count / filters.groups;
  step.tap_lines = window.taps / step.width.kernel;
  step.activation = fused.epilogue.activation;
  step.choose_blocks(fused.call.shape(0)[0], lowering.threads());
  Filters matrices;
  matrices.groups = step.tap_lines * step.groups;
  matrices.count = matrices.groups * step.columns();
  matrices.channels = step.channels;
  step.panels = divide_filters(matrices, lowering.kernels());
  step.panels_each = static_cast<int64_t>(step.panels.size()) / matrices.groups;
  const int64_t lanes = lowering.kernels().lanes;
  const auto pack = [step, lanes](const Filters& source, float* target, ThreadPool& pool) {
    pool.run(static_cast<int64_t>(step.panels.size()), [&](int64_t index, int /*thread*/) {
      const Panel& panel = step.panels[index];
      step.pack(source, panel, round_up(panel.columns, lanes), target + panel.weight_offset);
    });
  };
  step.weights =
      pack_filters(lowering, filters, cat({"spreading", step.width.kernel}),
                   matrices.groups * round_up(step.columns(), lanes) * step.channels, pack);
  step.bias = pack_bias(lowering, fused);
  step.term_offsets = lowering.table(Tensor::of_ints(ops::first_axes(step.channels)));
  step.input = lowering.read(fused.operation.inputs[0], Layout::channels_last);
  step.residual = lowering.read(fused.epilogue.residual, Layout::channels_last);
  step.output = lowering.write(fused.epilogue.output, Layout::channels_last);
  step.tail = Tail(lowering, fused, Layout::channels_last);
  step.scratch = lowering.scratch(
      DType::f32, SpreadingStep::kRows * SpreadingStep::kColumns * lowering.threads());
  lowering.count_product(fused.call.inputs[0].count() / fused.call.shape(0)[1],
                         filters.weights.count());
  lowering.emit(std::move(step));
}

void emit_transposed(CpuLowering& lowering, const FusedOperation& fused, bool is_gradient) {
  const ops::Window window = ops::mirrored_window(fused.call);
  Filters filters = transposed_filters(lowering, fused);
  filters.take_gradient = is_gradient;
  const std::optional<ops::Window> reversal = window_of_reversal(window);
  if (!reversal || !can_pad(fused.call.shape(0), *reversal))
    return emit_spreading(lowering, fused, window, filters);
  filters.first = (filters.taps - 1) * filters.tap_stride;
  filters.tap_stride = -filters.tap_stride;
  emit_convolution(lowering, fused, *reversal, filters);
}

void lower_transposed_convolution(CpuLowering& lowering, const FusedOperation& fused) {
  emit_transposed(lowering, fused, false);
}

void lower_input_gradient(CpuLowering& lowering, const FusedOperation& fused) {
  emit_transposed(lowering, fused, true);
}

}  // namespace

Filters transposed_filters(CpuLowering& lowering, const FusedOperation& fused) {
  const Shape& shape = fused.call.shape(1);
  Filters filters;
  filters.groups = fused.call.node.integer("group", 1);
  filters.channels = shape[0] / filters.groups;
  filters.count = shape[1] * filters.groups;
  filters.taps = size_between(shape, 2, shape.size());
  const Ints strides =
      filters.take(lowering, fused.operation.inputs[1], {shape[0], shape[1], filters.taps});
  filters.channel_stride = strides[0];
  filters.filter_stride = strides[1];
  filters.tap_stride = strides[2];
  filters.group_stride = filters.channels * filters.channel_stride;
  filters.scale = fused.epilogue.affine.scale;
  return filters;
}

const Rule kTransposedConvolutionRule{nullptr, lower_transposed_convolution, 1};
const Rule kInputGradientRule{nullptr, lower_input_gradient, 1};

}  // namespace ferry::cpu
