// Gather with indices that are not one constant, and so give no view.
#include "cuda/rules.h"

namespace ferry::cuda {
namespace {

void lower_gather(CudaLowering& lowering, const FusedOperation& fused) {
  const Shape& shape = fused.call.shape(0);
  const size_t axis =
      ops::resolve_axis(fused.call.node.integer("axis", 0), fused.call.inputs[0].rank());
  const View x = lowering.dense(fused.operation.inputs[0], row_major(shape.size()));
  const View indices =
      lowering.dense(fused.operation.inputs[1], row_major(fused.call.shape(1).size()));
  const Shape& result = lowering.tensor(fused.epilogue.output).shape();
  const View y = lowering.temporary(x.type, result, row_major(result.size()));
  lowering.define(fused.epilogue.output, y);
  const FerryType index_type = plugin_type(indices.type).value();
  const int64_t outer = size_between(shape, 0, axis);
  const int64_t inner = size_between(shape, axis + 1, shape.size()) * size_of(x.type);
  lowering.emit({x, indices, y}, [=, count = indices.count()](const Frame& frame) {
    const FerryGather gather{
        frame.at<char>(x),       frame.at<char>(y), outer,           x.shape[axis], count, inner,
        frame.at<char>(indices), index_type,        frame.bad_index, frame.step};
    frame.device.launch(&FerryKernels::gather, gather);
  });
}

}  // namespace

const Rule kGatherRule{nullptr, lower_gather};

}  // namespace ferry::cuda
