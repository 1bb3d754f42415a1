// Operators that treat each channel on its own, all as one sliding window: depthwise convolution,
// pooling and batch norm (1 x 1).
#include <algorithm>

#include "cpu/chain.h"
#include "cpu/panels.h"
#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

using WindowKind = WindowRow::Kind;

// A window over images with channels last.
struct WindowStep {
  WindowKind kind;
  int64_t images;
  ops::WindowAxis height;
  ops::WindowAxis width;
  int64_t channels;
  BufferId input = kNoBuffer;
  BufferId weights = kNoBuffer;
  BufferId bias = kNoBuffer;
  BufferId residual = kNoBuffer;
  BufferId output = kNoBuffer;
  passes::Activation activation = {};
  std::optional<Tail> tail = std::nullopt;

  int64_t output_floats() const { return images * height.output * width.output * channels; }

  void operator()(const Frame& frame) const {
    // A residual comes before the activation.
    const auto bounds = clamp_bounds(residual != kNoBuffer ? passes::Activation() : activation);
    const int64_t line = width.output * channels;
    frame.pool.run_ranges(
        images * height.output, line * height.kernel * width.kernel / 4,
        [&](int64_t first, int64_t last) {
          for (int64_t i = first; i < last; ++i) {
            const float* image =
                frame.at(input) + i / height.output * height.input * width.input * channels;
            float* y = frame.at(output) + i * line;
            frame.kernels.slide_window({kind, height, width, channels, image, i % height.output,
                                        frame.at(weights), frame.at(bias), y, bounds.first,
                                        bounds.second});
            if (residual != kNoBuffer) {
              frame.kernels.combine(Arithmetic::add, y, 1, frame.at(residual) + i * line, 1, y,
                                    line);
              if (!is_more_than_clamp(activation)) frame.kernels.activate(activation, y, y, line);
            }
            if (tail) (*tail)(frame, i * line, (i + 1) * line);
          }
        });
  }
};

// Emits the step that makes the fused operation's output.
void finish_window(CpuLowering& lowering, const FusedOperation& fused, WindowStep step) {
  step.activation = fused.epilogue.activation;
  step.residual = lowering.read(fused.epilogue.residual, Layout::channels_last);
  step.output = lowering.write(fused.epilogue.output, Layout::channels_last);
  step.tail.emplace(lowering, fused, Layout::channels_last);
  lowering.emit(std::move(step));
}

void emit_window(CpuLowering& lowering, const FusedOperation& fused, WindowKind kind,
                 ops::WindowAxis height, ops::WindowAxis width, BufferId weights = kNoBuffer,
                 BufferId bias = kNoBuffer) {
  const Shape& shape = fused.call.shape(0);
  finish_window(lowering, fused,
                {kind, shape[0], height, width, shape[1],
                 lowering.read(fused.operation.inputs[0], Layout::channels_last), weights, bias});
}

bool is_depthwise(const ops::Call& call) {
  return call.inputs[0].rank() <= 4 && call.shape(1)[1] == 1 &&
         call.shape(1)[0] == call.shape(0)[1];
}

void lower_depthwise(CpuLowering& lowering, const FusedOperation& fused) {
  const BufferId weights = pack_depthwise(lowering, convolution_filters(lowering, fused));
  const auto [height, width] = ops::planar_window(fused.call);
  emit_window(lowering, fused, WindowKind::weighted_sum, height, width, weights,
              pack_bias(lowering, fused));
}

bool is_batch_norm(const ops::Call& call) { return call.constant_from(1); }

void lower_batch_norm(CpuLowering& lowering, const FusedOperation& fused) {
  const ops::ChannelAffine affine = ops::batch_norm_affine(fused.call).then(fused.epilogue.affine);
  const Shape& shape = fused.call.shape(0);
  const int64_t columns = shape.size() > 2 ? shape.back() : 1;
  const int64_t lines = size_between(shape, 2, shape.size()) / columns;
  emit_window(lowering, fused, WindowKind::weighted_sum, {lines, lines}, {columns, columns},
              lowering.floats(affine.scale), lowering.floats(affine.shift));
}

bool takes_maximum(const Node& node) {
  return ops::operator_of(node).summary == ops::Summary::maximum;
}

bool is_pooling(const ops::Call& call) {
  return call.node.outputs.size() == 1 && is_float(call.inputs[0].dtype());
}

// A maximum or a mean can be taken two axes at a time, from the last. Axes that are done count as
// channels, as do last axes that the window leaves alone.
void lower_pooling(CpuLowering& lowering, const FusedOperation& fused) {
  const WindowKind mean = fused.call.node.integer("count_include_pad", 0) != 0
                              ? WindowKind::mean_with_padding
                              : WindowKind::mean;
  const WindowKind kind = takes_maximum(fused.call.node) ? WindowKind::maximum : mean;
  std::vector<ops::WindowAxis> axes = ops::window_of(fused.call).axes;
  const auto take_axis = [&] {
    const ops::WindowAxis axis = axes.empty() ? ops::WindowAxis() : axes.back();
    if (!axes.empty()) axes.pop_back();
    return axis;
  };
  const auto is_left_alone = [](const ops::WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.output == axis.input;
  };
  const Shape& shape = fused.call.shape(0);
  int64_t channels = shape[1];
  while (axes.size() > 1 && is_left_alone(axes.back())) channels *= take_axis().input;
  BufferId input = lowering.read(fused.operation.inputs[0], Layout::channels_last);
  for (;;) {
    const ops::WindowAxis width = take_axis();
    const ops::WindowAxis height = take_axis();
    const int64_t images = shape[0] * size_between(shape, 2, 2 + axes.size());
    WindowStep step{kind, images, height, width, channels, input};
    lowering.keep(input);
    if (axes.empty()) return finish_window(lowering, fused, step);
    input = step.output = lowering.scratch(DType::f32, step.output_floats());
    lowering.emit(step);
    channels *= height.output * width.output;
  }
}

}  // namespace

const Rule kDepthwiseRule{is_depthwise, lower_depthwise, 1};
const Rule kBatchNormRule{is_batch_norm, lower_batch_norm, 1};
const Rule kPoolingRule{is_pooling, lower_pooling};

}  // namespace ferry::cpu
