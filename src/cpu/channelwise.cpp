// Operators that treat each channel on its own, all as one sliding window: depthwise convolution,
// pooling, a reduction over space (one window as large as the image) and batch norm (1 x 1).
#include <algorithm>

#include "cpu/panels.h"
#include "cpu/rules.h"
#include "ops/reductions.h"

namespace ferry::cpu {
namespace {

using WindowKind = WindowRow::Kind;

void emit_window(CpuLowering& lowering, const FusedOperation& fused, WindowKind kind,
                 ops::WindowAxis height, ops::WindowAxis width, BufferId weights = kNoBuffer,
                 BufferId bias = kNoBuffer) {
  const int64_t examples = fused.call.shape(0)[0];
  const int64_t channels = fused.call.shape(0)[1];
  const passes::Activation activation = fused.epilogue.activation;
  // A residual comes before the activation.
  const bool activates_later =
      is_more_than_clamp(activation) || fused.epilogue.residual != passes::kNoValue;
  const auto bounds = clamp_bounds(activates_later ? passes::Activation() : activation);
  const BufferId input = lowering.read(fused.operation.inputs[0], Layout::channels_last);
  const BufferId residual = lowering.read(fused.epilogue.residual, Layout::channels_last);
  const BufferId output = lowering.write(fused.epilogue.output, Layout::channels_last);
  lowering.emit([=](const Frame& frame) {
    const int64_t line = width.output * channels;
    frame.pool.run_ranges(
        examples * height.output, line * height.kernel * width.kernel / 4,
        [&](int64_t first, int64_t last) {
          for (int64_t i = first; i < last; ++i) {
            const float* image =
                frame.at(input) + i / height.output * height.input * width.input * channels;
            float* y = frame.at(output) + i * line;
            frame.kernels.slide_window({kind, height, width, channels, image, i % height.output,
                                        frame.at(weights), frame.at(bias), y, bounds.first,
                                        bounds.second});
            if (residual != kNoBuffer)
              frame.kernels.combine(Arithmetic::add, y, 1, frame.at(residual) + i * line, 1, y,
                                    line);
            if (activates_later) frame.kernels.activate(activation, y, y, line);
          }
        });
  });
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

void lower_pooling(CpuLowering& lowering, const FusedOperation& fused) {
  const WindowKind mean = fused.call.node.integer("count_include_pad", 0) != 0
                              ? WindowKind::mean_with_padding
                              : WindowKind::mean;
  const auto [height, width] = ops::planar_window(fused.call);
  emit_window(lowering, fused, takes_maximum(fused.call.node) ? WindowKind::maximum : mean, height,
              width);
}

bool is_spatial_reduction(const ops::Call& call) {
  if (!is_float(call.inputs[0].dtype())) return false;
  const std::vector<bool> reduced = ops::reduced_axes(call);
  if (reduced.size() < 3 || reduced[0] || reduced[1] ||
      std::count(reduced.begin(), reduced.end(), false) != 2)
    return false;
  // A longer float32 sum could lose more than the tolerance allows.
  constexpr int64_t kLongestSum = 1 << 14;
  return size_between(call.shape(0), 2, reduced.size()) <= kLongestSum;
}

void lower_spatial_reduction(CpuLowering& lowering, const FusedOperation& fused) {
  const int64_t space = size_between(fused.call.shape(0), 2, fused.call.shape(0).size());
  emit_window(lowering, fused,
              takes_maximum(fused.call.node) ? WindowKind::maximum : WindowKind::mean, {},
              {space, 1, space});
}

}  // namespace

const Rule kDepthwiseRule{is_depthwise, lower_depthwise, 1};
const Rule kBatchNormRule{is_batch_norm, lower_batch_norm, 1};
const Rule kPoolingRule{ops::is_planar_pooling, lower_pooling};
const Rule kSpatialReductionRule{is_spatial_reduction, lower_spatial_reduction};

}  // namespace ferry::cpu
