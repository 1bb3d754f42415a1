// The launches for windows, and pooling, which needs nothing more.
#include "cuda/rules/windows.h"

#include "cuda/rules/rules.h"
#include "ops/training/layers.h"

namespace ferry::cuda {
namespace {

FerryAxis axis_of(const ops::WindowAxis& axis) {
  return {axis.input,    axis.output,     axis.kernel,   axis.stride,
          axis.dilation, axis.pad_before, axis.pad_after};
}

template <class Kernel>
void launch_window(CudaLowering& lowering, Kernel kernel, const FerryWindow& described,
                   const View& x, const View& y, const View& weights, const Epilogue& epilogue) {
  lowering.launch(kernel, epilogue.views_and({x, y, weights}), [=](const Frame& frame) {
    FerryWindow window = described;
    window.x = frame.at(x);
    window.y = frame.at(y);
    window.weights = frame.at(weights);
    window.epilogue = epilogue.at(frame);
    return window;
  });
}

FerryWindowKind pooling_kind(const Node& node, bool takes_maximum) {
  if (takes_maximum) return FERRY_WINDOW_MAXIMUM;
  return node.integer("count_include_pad", 0) != 0 ? FERRY_WINDOW_MEAN_WITH_PADDING
                                                   : FERRY_WINDOW_MEAN;
}

// With no indices as a second output.
bool is_pooling(const ops::Call& call) {
  return has_few_window_axes(call) && call.node.outputs.size() == 1 &&
         is_float(call.inputs[0].dtype());
}

void lower_pooling(CudaLowering& lowering, const FusedOperation& fused) {
  const Node& node = fused.call.node;
  const FerryWindowKind kind =
      pooling_kind(node, ops::operator_of(node).summary == ops::Summary::maximum);
  const Order order = channels_last(fused.call.shape(0).size());
  const View x = lowering.dense(fused.operation.inputs[0], order);
  emit_sliding(lowering, describe_window(kind, ops::window_of(fused.call), x.shape), x,
               lowering.output(fused.epilogue.output, order));
}

// Only a maximum's gradient is given the image.
void lower_pooling_gradient(CudaLowering& lowering, const FusedOperation& fused) {
  const ops::Window window = ops::training::pool_gradient_window(fused.call);
  const Order order = channels_last(fused.call.shape(0).size());
  const View dy = lowering.dense(fused.operation.inputs[0], order);
  const View dx = lowering.output(fused.epilogue.output, order);
  View taps;
  if (fused.call.has(1)) {
    taps = lowering.temporary(DType::f32, dy.shape, order);
    emit_sliding(lowering, describe_window(FERRY_WINDOW_TAP_OF_MAXIMUM, window, dx.shape),
                 lowering.dense(fused.operation.inputs[1], order), taps);
  }
  const FerryWindowKind kind = pooling_kind(fused.call.node, fused.call.has(1));
  emit_spreading(lowering, describe_window(kind, window, dx.shape), dy, dx, taps);
}

}  // namespace

bool has_few_window_axes(const ops::Call& call) { return call.inputs[0].rank() <= 5; }

FerryWindow describe_window(FerryWindowKind kind, const ops::Window& window, const Shape& image,
                            int64_t groups) {
  FerryWindow described{};
  described.kind = kind;
  std::vector<ops::WindowAxis> axes = window.axes;
  axes.insert(axes.begin(), 3 - axes.size(), {});
  described.depth = axis_of(axes[0]);
  described.height = axis_of(axes[1]);
  described.width = axis_of(axes[2]);
  described.pixels = image[0] * axes[0].output * axes[1].output * axes[2].output;
  described.channels = image[1];
  described.groups = groups;
  return described;
}

void emit_sliding(CudaLowering& lowering, const FerryWindow& described, const View& x,
                  const View& y, const View& weights, const Epilogue& epilogue) {
  launch_window(lowering, &FerryKernels::slide, described, x, y, weights, epilogue);
}

void emit_spreading(CudaLowering& lowering, FerryWindow described, const View& x, const View& y,
                    const View& weights, const Epilogue& epilogue) {
  described.pixels = y.count() / described.channels;
  launch_window(lowering, &FerryKernels::spread, described, x, y, weights, epilogue);
}

const Rule kPoolingRule{is_pooling, lower_pooling};
const Rule kPoolingGradientRule{has_few_window_axes, lower_pooling_gradient};

}  // namespace ferry::cuda
