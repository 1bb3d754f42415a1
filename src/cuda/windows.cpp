// Convolution and pooling, on images with channels last. A convolution is then one product for the
// whole batch: pixels by taps and channels, times the filters.
#include <algorithm>

#include "cuda/epilogue.h"
#include "cuda/rules.h"
#include "ops/window.h"

namespace ferry::cuda {
namespace {

constexpr int64_t kMostUnfoldedBytes = 64 << 20;

FerryAxis axis_of(const ops::WindowAxis& axis) {
  return {axis.input,    axis.output,     axis.kernel,   axis.stride,
          axis.dilation, axis.pad_before, axis.pad_after};
}

// Over every output pixel, with no addresses yet.
FerryWindow describe_window(const ops::Call& call, FerryWindowKind kind) {
  const auto [height, width] = ops::planar_window(call);
  return {kind,
          nullptr,
          nullptr,
          0,
          call.shape(0)[0] * height.output * width.output,
          call.shape(0)[1],
          1,
          axis_of(height),
          axis_of(width),
          nullptr,
          {}};
}

bool is_convolution(const ops::Call& call) {
  return call.constant_from(1) && call.inputs[0].rank() <= 4 && call.inputs[1].count() <= INT32_MAX;
}

void emit_depthwise(CudaLowering& lowering, const FusedOperation& fused, const View& x,
                    const View& y, const Epilogue& epilogue) {
  Order filters_last = row_major(y.shape.size());
  std::rotate(filters_last.begin(), filters_last.begin() + 1, filters_last.end());
  const View weights = lowering.dense(fused.operation.inputs[1], filters_last);
  std::vector<View> used = epilogue.views();
  used.insert(used.end(), {x, y});
  lowering.emit(used, [=, described = describe_window(fused.call, FERRY_WINDOW_DEPTHWISE)](
                          const Frame& frame) {
    FerryWindow window = described;
    window.x = frame.at(x);
    window.y = frame.at(y);
    window.weights = frame.at(weights);
    window.epilogue = epilogue.at(frame);
    frame.device.launch(&FerryKernels::window, window);
  });
}

// Groups are a strided batch of products.
void emit_filters(CudaLowering& lowering, const FusedOperation& fused, const View& x, const View& y,
                  int64_t groups) {
  FerryWindow all = describe_window(fused.call, FERRY_WINDOW_UNFOLD);
  all.groups = groups;
  const auto is_pointwise = [](const FerryAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_before == 0 && axis.pad_after == 0;
  };
  const bool unfolds = !is_pointwise(all.height) || !is_pointwise(all.width);
  const int64_t row = all.channels * all.height.kernel * all.width.kernel;
  const int64_t most = unfolds ? std::max<int64_t>(kMostUnfoldedBytes / 4 / row, 1) : INT32_MAX;
  const int64_t step = ceil_div(all.pixels, ceil_div(all.pixels, most));  // in equal parts
  const View unfolded = unfolds ? lowering.temporary(x.type, {step, row}, {0, 1}) : View();
  const View weights = lowering.dense(fused.operation.inputs[1], channels_last(y.shape.size()));
  const int64_t filters = y.shape[1];
  const int64_t depth = row / groups;
  lowering.emit({x, y, unfolded}, [=](const Frame& frame) {
    for (FerryWindow part = all; part.first_pixel < all.pixels; part.first_pixel += step) {
      part.pixels = std::min(step, all.pixels - part.first_pixel);
      part.x = frame.at(x);
      part.y = unfolds ? frame.at(unfolded) : frame.at(x) + part.first_pixel * row;
      if (unfolds) frame.device.launch(&FerryKernels::window, part);
      const FerryProduct product{
          part.pixels,
          filters / groups,
          depth,
          groups,
          1,
          frame.tf32,
          {part.y, 0, row, depth},
          {frame.at(weights), 1, depth, filters / groups * depth},
          {frame.at(y) + part.first_pixel * filters, 0, filters, filters / groups}};
      frame.device.launch(&FerryKernels::multiply, product);
    }
  });
}

void lower_convolution(CudaLowering& lowering, const FusedOperation& fused) {
  const Order order = channels_last(fused.call.shape(0).size());
  const View x = lowering.dense(fused.operation.inputs[0], order);
  const Epilogue epilogue(lowering, fused, {fused.epilogue.affine.scale, fused.bias(1)}, order);
  const View y = lowering.output(fused.epilogue.output, order);
  const int64_t groups = fused.call.node.integer("group", 1);
  if (groups == x.shape[1] && groups == y.shape[1])
    return emit_depthwise(lowering, fused, x, y, epilogue);
  emit_filters(lowering, fused, x, y, groups);
  epilogue.emit(lowering, y, y);
}

void lower_pooling(CudaLowering& lowering, const FusedOperation& fused) {
  const bool takes_maximum = ops::operator_of(fused.call.node).summary == ops::Summary::maximum;
  const FerryWindowKind kind = takes_maximum ? FERRY_WINDOW_MAXIMUM
                               : fused.call.node.integer("count_include_pad", 0) != 0
                                   ? FERRY_WINDOW_MEAN_WITH_PADDING
                                   : FERRY_WINDOW_MEAN;
  const Order order = channels_last(fused.call.shape(0).size());
  const View x = lowering.dense(fused.operation.inputs[0], order);
  const View y = lowering.output(fused.epilogue.output, order);
  lowering.emit({x, y}, [=, described = describe_window(fused.call, kind)](const Frame& frame) {
    FerryWindow window = described;
    window.x = frame.at(x);
    window.y = frame.at(y);
    frame.device.launch(&FerryKernels::window, window);
  });
}

}  // namespace

const Rule kConvolutionRule{is_convolution, lower_convolution, 1};
const Rule kPoolingRule{ops::is_planar_pooling, lower_pooling};

}  // namespace ferry::cuda
