// Pad and Resize, one axis at a time, in whatever order the input lies.
#include "cuda/rules/rules.h"
#include "ops/padding.h"
#include "ops/resize.h"

namespace ferry::cuda {
namespace {

void emit_resamplings(CudaLowering& lowering, const FusedOperation& fused,
                      const std::vector<ops::Resampling>& tables, double fill) {
  const Order order = lowering.view(fused.operation.inputs[0]).order();
  View x = lowering.dense(fused.operation.inputs[0], order);
  for (const ops::Resampling& table : tables) {
    Shape shape = x.shape;
    shape[table.axis] = table.output;
    const View y = lowering.temporary(x.type, shape, order);
    const View sources = lowering.table(Tensor::of_ints(table.sources));
    const View weights = lowering.floats(table.weights);
    const int64_t inner = y.strides[table.axis];
    const FerryResample described{nullptr,
                                  nullptr,
                                  y.count() / table.output / inner,
                                  x.shape[table.axis],
                                  table.output,
                                  inner,
                                  table.taps,
                                  nullptr,
                                  nullptr,
                                  static_cast<float>(fill)};
    lowering.emit({x, y}, [=](const Frame& frame) {
      FerryResample resample = described;
      resample.x = frame.at(x);
      resample.y = frame.at(y);
      resample.sources = frame.at<int64_t>(sources);
      resample.weights = frame.at(weights);
      frame.device.launch(&FerryKernels::resample, resample);
    });
    x = y;
  }
  lowering.define(fused.epilogue.output, x);
}

bool is_pad(const ops::Call& call) { return ops::can_tabulate(call, kLongestTable); }

void lower_pad(CudaLowering& lowering, const FusedOperation& fused) {
  const ops::Padding padding = ops::padding_of(fused.call);
  const std::string mode = fused.call.node.string("mode", "constant");
  const Shape& shape = lowering.tensor(fused.epilogue.output).shape();
  std::vector<ops::Resampling> tables;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (padding.before[axis] == 0 && padding.after[axis] == 0) continue;
    ops::Resampling& table = tables.emplace_back(
        ops::Resampling{axis, shape[axis], 1, {}, std::vector<double>(shape[axis], 1)});
    for (int64_t i = 0; i < shape[axis]; ++i)
      table.sources.push_back(
          ops::pad_source(i - padding.before[axis], fused.call.shape(0)[axis], mode));
  }
  emit_resamplings(lowering, fused, tables, ops::pad_value(fused.call).to_reals()[0]);
}

bool is_resize(const ops::Call& call) {
  return ops::resizes(call.node) && ops::can_tabulate(call, kLongestTable);
}

void lower_resize(CudaLowering& lowering, const FusedOperation& fused) {
  emit_resamplings(lowering, fused, ops::resamplings_of(fused.call),
                   fused.call.node.real("extrapolation_value", 0));
}

}  // namespace

const Rule kPadRule{is_pad, lower_pad};
const Rule kResizeRule{is_resize, lower_resize};

}  // namespace ferry::cuda
