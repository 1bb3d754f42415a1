// The gradients of windows that treat each channel on its own: pooling and depthwise convolution.
#include <algorithm>
#include <utility>

#include "core/progress.h"
#include "core/strided.h"
#include "cpu/kernels/training.h"
#include "cpu/training/rules.h"
#include "cpu/transposed_convolution.h"
#include "ops/training/layers.h"

namespace ferry::cpu {
namespace {

WindowGradient window_gradient(WindowRow::Kind kind, const ops::Window& window, int64_t channels) {
  const ops::WindowAxis height = window.axes.size() == 2 ? window.axes[0] : ops::WindowAxis();
  return {kind, false, height, window.axes.back(), channels, channels};
}

// Windows overlap, so a task has the whole of one example, for a range of channels.
struct WindowSpreadStep {
  WindowGradient window;
  int64_t examples;
  BufferId gradient;
  BufferId output;
  BufferId image = kNoBuffer;
  BufferId weights = kNoBuffer;
  BufferId bias = kNoBuffer;

  void operator()(const Frame& frame) const {
    constexpr int64_t kCacheLine = 16;
    const int64_t wanted = ceil_div(frame.pool.size(), examples);
    const int64_t range = round_up(ceil_div(window.channels, wanted), kCacheLine);
    const int64_t ranges = ceil_div(window.channels, range);
    frame.pool.run(examples * ranges, [&](int64_t task, int /*thread*/) {
      const int64_t channel = task % ranges * range;
      spread(frame, task / ranges, channel, std::min(range, window.channels - channel));
    });
  }

  void spread(const Frame& frame, int64_t example, int64_t channel, int64_t count) const {
    const ops::WindowAxis& height = window.height;
    const int64_t start = example * height.input * window.width.input * window.channels + channel;
    const int64_t line = window.width.output * window.channels;
    WindowGradient row = window;
    row.count = count;
    row.gradient = frame.at(gradient) + example * height.output * line + channel;
    row.target = frame.at(output) + start;
    if (image != kNoBuffer) row.image = frame.at(image) + start;
    if (weights != kNoBuffer) row.weights = frame.at(weights) + channel;
    // Each line is begun just before a window first reaches it, so that it is still in cache.
    int64_t begun = 0;
    const auto begin_lines = [&](int64_t end) {
      const int64_t last = std::min(end, height.input) * row.width.input;
      if (bias == kNoBuffer && count == row.channels && begun < last)
        std::fill(row.target + std::exchange(begun, last) * count, row.target + last * count, 0.0F);
      for (; begun < last; ++begun) {
        float* pixel = row.target + begun * row.channels;
        bias == kNoBuffer ? std::fill_n(pixel, count, 0.0F)
                          : std::copy_n(frame.at(bias) + channel, count, pixel);
      }
    };
    for (; row.y < height.output; ++row.y, row.gradient += line, progress::beat()) {
      begin_lines(height.source(row.y, height.kernel - 1) + 1);
      frame.kernels.training->spread_window(row);
    }
    begin_lines(height.input);
  }
};

WindowSpreadStep spread_step(CpuLowering& lowering, const FusedOperation& fused,
                             WindowRow::Kind kind, const ops::Window& window) {
  return {window_gradient(kind, window, fused.call.shape(0)[1]), fused.call.shape(0)[0],
          lowering.read(fused.operation.inputs[0], Layout::channels_last),
          lowering.write(fused.epilogue.output, Layout::channels_last)};
}

bool is_planar(const ops::Call& call) { return call.inputs[0].rank() <= 4; }

void lower_pooling_gradient(CpuLowering& lowering, const FusedOperation& fused) {
  using Kind = WindowRow::Kind;
  const Kind mean =
      fused.call.node.integer("count_include_pad", 0) != 0 ? Kind::mean_with_padding : Kind::mean;
  WindowSpreadStep step = spread_step(lowering, fused, fused.call.has(1) ? Kind::maximum : mean,
                                      ops::training::pool_gradient_window(fused.call));
  if (fused.call.has(1))
    step.image = lowering.read(fused.operation.inputs[1], Layout::channels_last);
  lowering.emit(step);
}

bool has_group_for_each_channel(const ops::Call& call) {
  return is_planar(call) && call.node.integer("group", 1) == call.shape(0)[1];
}

bool is_depthwise_spread(const ops::Call& call) {
  return has_group_for_each_channel(call) && call.shape(1)[1] == 1 && call.shape(0)[1] > 1;
}

void lower_depthwise_spread(CpuLowering& lowering, const FusedOperation& fused) {
  WindowSpreadStep step =
      spread_step(lowering, fused, WindowRow::Kind::weighted_sum, ops::mirrored_window(fused.call));
  Filters filters = transposed_filters(lowering, fused);
  filters.scale.assign(filters.count, 1);
  step.weights = pack_depthwise(lowering, filters);
  if (fused.call.has(2)) step.bias = lowering.read(fused.operation.inputs[2], Layout::plain);
  lowering.emit(step);
}

bool is_depthwise_filter_gradient(const ops::Call& call) {
  return has_group_for_each_channel(call) && call.shape(1)[1] == call.shape(0)[1];
}

// Each part of the output's lines has sums of its own, which are then added in a fixed order. Each
// line's are first made apart, since one long float32 sum would lose its small terms.
void lower_depthwise_filter_gradient(CpuLowering& lowering, const FusedOperation& fused) {
  const ops::Window forward = ops::training::filter_gradient_window(fused.call);
  const int64_t channels = fused.call.shape(0)[1];
  WindowGradient window = window_gradient(WindowRow::Kind::weighted_sum, forward, channels);
  window.for_weights = true;
  const int64_t lines = fused.call.shape(0)[0] * window.height.output;
  const int64_t parts = std::min(lines, 4 * int64_t{lowering.threads()});
  const int64_t floats = forward.taps * channels;
  const int64_t each = round_up(2 * floats, 16);
  const BufferId image = lowering.read(fused.operation.inputs[0], Layout::channels_last);
  const BufferId gradient = lowering.read(fused.operation.inputs[1], Layout::channels_last);
  const BufferId sums = lowering.scratch(DType::f32, parts * each);
  const BufferId output = lowering.write(fused.epilogue.output, Layout::plain);
  lowering.emit([=, taps = forward.taps](const Frame& frame) {
    frame.pool.run(parts, [&](int64_t part, int /*thread*/) {
      float* totals = frame.at(sums) + part * each;
      std::fill_n(totals, floats, 0.0F);
      WindowGradient row = window;
      row.target = totals + floats;
      for (int64_t i = lines * part / parts; i < lines * (part + 1) / parts;
           ++i, progress::beat()) {
        row.y = i % row.height.output;
        row.gradient = frame.at(gradient) + i * row.width.output * channels;
        row.image =
            frame.at(image) + i / row.height.output * row.height.input * row.width.input * channels;
        std::fill_n(row.target, floats, 0.0F);
        frame.kernels.training->spread_window(row);
        frame.kernels.add_scaled(row.target, 1, totals, floats);
      }
    });
    for (int64_t part = 1; part < parts; ++part)
      frame.kernels.add_scaled(frame.at(sums) + part * each, 1, frame.at(sums), floats);
    gather_strided(frame.at(sums), {1, channels}, frame.at(output), {channels, taps},
                   sizeof(float));
  });
}

}  // namespace

const Rule kPoolingGradientRule{is_planar, lower_pooling_gradient};
const Rule kDepthwiseSpreadRule{is_depthwise_spread, lower_depthwise_spread};
const Rule kDepthwiseFilterGradientRule{is_depthwise_filter_gradient,
                                        lower_depthwise_filter_gradient};

}  // namespace ferry::cpu
