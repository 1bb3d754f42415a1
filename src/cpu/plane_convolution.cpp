#include "cpu/plane_convolution.h"

#include <algorithm>

#include "cpu/convolution.h"
#include "cpu/kernels/images.h"

namespace ferry::cpu {
namespace {

// The output's lines are as far apart as the padded image's, so that a whole plane is one run of
// positions. Those between the lines are computed too, and never read.
int64_t positions_of(const ops::Window& window) {
  int64_t last = 0;
  for (const ops::WindowAxis& axis : window.axes) {
    const int64_t reach = axis.output + (axis.kernel - 1) * axis.dilation;
    last = last * std::max(reach, axis.pad_before + axis.input) + axis.output - 1;
  }
  return last + 1;
}

// Costs are for one group of one example, and count multiply-adds of whole vectors.
constexpr double kTransposeCost = 1;  // of one float

double cost_with_planes(const Kernels& kernels, const ops::Window& window, const Filters& filters) {
  const int64_t count = filters.count / filters.groups;
  const int64_t vectors = kernels.panel_columns / kernels.lanes;
  const int64_t tiles = ceil_div(count, kTileRows);
  // A short tile waits on its loads, most of which cross a cache line.
  const int64_t each_term = std::max(count * vectors, count + tiles * (2 * vectors + 2));
  return static_cast<double>(ceil_div(positions_of(window), kernels.panel_columns)) *
         static_cast<double>(each_term * (filters.terms() + 2));
}

double cost_with_channels_last(const Kernels& kernels, const ops::Window& window,
                               const Filters& filters, int side) {
  constexpr double kLoneVector = 1.3;  // it takes a load for each multiply-add
  constexpr double kStore = 6;
  constexpr double kTransform = 20;
  const auto vectors = static_cast<double>(ceil_div(filters.count / filters.groups, kernels.lanes));
  const double each_term = std::max(vectors, kLoneVector);
  double rows = 1;
  for (const ops::WindowAxis& axis : window.axes)
    rows *= static_cast<double>(side == 0 ? axis.output : side * ceil_div(axis.output, side - 2));
  if (side == 0)
    return rows * (static_cast<double>(filters.terms()) * each_term + kStore * vectors);
  const auto inputs = static_cast<double>(ceil_div(filters.channels, kernels.lanes));
  return rows *
         (static_cast<double>(filters.channels) * each_term + kTransform * (inputs + vectors));
}

// A task is a block of positions, for all the filters of one group.
struct PlaneStep {
  static constexpr int64_t kBlock = 4 * int64_t{kWidestPanel};

  int64_t examples = 0;
  int64_t groups = 0;
  int64_t filters = 0;  // of one group
  int64_t terms = 0;
  int64_t positions = 0;
  int64_t group_stride = 0;  // of the image
  int64_t plane = 0;         // of the output
  passes::Activation activation;
  View image;
  BufferId term_offsets = kNoBuffer;
  BufferId weights = kNoBuffer;
  BufferId bias = kNoBuffer;
  BufferId residual = kNoBuffer;  // laid out as the output
  BufferId output = kNoBuffer;

  void operator()(const Frame& frame) const {
    // The last block takes what is left over, since its last tile overlaps the one before.
    const int64_t blocks = std::max<int64_t>(positions / kBlock, 1);
    const int64_t cost = std::min(positions, kBlock) * filters * terms / 16;
    frame.pool.run_ranges(examples * groups * blocks, cost, [&](int64_t first, int64_t last) {
      for (int64_t task = first; task < last; ++task) {
        const int64_t start = task % blocks * kBlock;
        convolve(frame, task / blocks, start,
                 start + 2 * kBlock > positions ? positions - start : kBlock);
      }
    });
  }

  // Groups are numbered on through the examples.
  void convolve(const Frame& frame, int64_t group, int64_t start, int64_t count) const {
    const bool activates_later = is_more_than_clamp(activation) || residual != kNoBuffer;
    const auto [low, high] = clamp_bounds(activates_later ? passes::Activation() : activation);
    const int64_t first_filter = group % groups * filters;
    int64_t at = group * filters * plane + start;
    frame.kernels.convolve_planes(
        {frame.at(image) + group * group_stride + start, frame.at<int64_t>(term_offsets), terms,
         count, filters, frame.at(weights) + first_filter * terms, frame.at(bias) + first_filter,
         frame.at(output) + at, plane, low, high});
    for (int64_t i = 0; activates_later && i < filters; ++i, at += plane) {
      float* y = frame.at(output) + at;
      if (residual != kNoBuffer)
        frame.kernels.combine(Arithmetic::add, y, 1, frame.at(residual) + at, 1, y, count);
      frame.kernels.activate(activation, y, y, count);
    }
  }
};

void pack_groups(const Filters& source, float* target, ThreadPool& /*pool*/) {
  const int64_t count = source.count / source.groups;
  for (int64_t group = 0; group < source.groups; ++group, target += count * source.terms())
    pack_panel(source, {group, group * count, count, 0}, count, target);
}

}  // namespace

bool prefers_planes(const Kernels& kernels, const ops::Window& window, const Filters& filters,
                    Layout input, int side) {
  const auto has_stride = [](const ops::WindowAxis& axis) { return axis.stride > 1; };
  // The sum is made in one piece, and a group's weights are read again for each tile of positions.
  if (std::any_of(window.axes.begin(), window.axes.end(), has_stride) ||
      filters.terms() > kLongestSlice || filters.count / filters.groups > 2 * kernels.lanes ||
      positions_of(window) < kernels.panel_columns)
    return false;
  // Most layers want their input with channels last, so this one is charged for reordering it.
  const int64_t inputs = input == Layout::plain ? -filters.channels : filters.channels;
  const int64_t outputs = filters.count / filters.groups;
  const auto moved = static_cast<double>(element_count(window.output_shape(1, 1))) *
                     static_cast<double>(inputs + outputs);
  return cost_with_planes(kernels, window, filters) + kTransposeCost * moved <
         cost_with_channels_last(kernels, window, filters, side);
}

void emit_plane_convolution(CpuLowering& lowering, const FusedOperation& fused,
                            const ops::Window& window, const Filters& filters, const View& image) {
  PlaneStep step;
  step.examples = image.shape[0];
  step.groups = filters.groups;
  step.filters = filters.count / filters.groups;
  step.terms = filters.terms();
  step.positions = positions_of(window);
  step.group_stride = filters.channels * image.strides[1];
  step.plane = round_up(step.positions, lowering.kernels().lanes);
  step.activation = fused.epilogue.activation;
  step.image = image;
  const auto new_planes = [&] {
    ops::StridedView lines{window.output_shape(step.examples, filters.count), image.strides};
    lines.strides[0] = filters.count * step.plane;
    lines.strides[1] = step.plane;
    return lowering.temporary(DType::f32, {step.examples, filters.count, step.plane}, row_major(3))
        .select(lines);
  };
  if (fused.epilogue.residual != passes::kNoValue) {
    const View residual = new_planes();
    lowering.copy(lowering.view(fused.epilogue.residual), residual);
    step.residual = residual.buffer;
  }
  lowering.define(fused.epilogue.output, new_planes());
  step.output = lowering.view(fused.epilogue.output).buffer;
  Ints offsets(step.terms);
  list_offsets(window_terms(image, window, filters.channels), 0, step.terms, offsets.data());
  step.term_offsets = lowering.table(Tensor::of_ints(offsets));
  step.weights = pack_filters(lowering, filters, "planes", filters.count * step.terms, pack_groups);
  step.bias = pack_bias(lowering, fused);
  for (const BufferId used : {image.buffer, step.residual, step.output}) lowering.keep(used);
  lowering.count_product(step.examples * step.positions, filters.weights.count());
  lowering.emit(std::move(step));
}

}  // namespace ferry::cpu
