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
  const View y =
      lowering.output(fused.epilogue.output, row_major(shape.size() - 1 + indices.shape.size()));
  const int64_t outer = size_between(shape, 0, axis);
  const int64_t inner = size_between(shape, axis + 1, shape.size()) * size_of(x.type) / 4;
  lowering.emit({x, indices, y}, [=, count = indices.count()](const Frame& frame) {
    const FerryGather gather{frame.at(x),
                             frame.at(y),
                             outer,
                             x.shape[axis],
                             count,
                             inner,
                             frame.at<int64_t>(indices),
                             frame.bad_index,
                             frame.step};
    frame.device.call(&FerryCuda::gather, &gather);
  });
}

}  // namespace

const Rule kGatherRule{nullptr, lower_gather};

}  // namespace ferry::cuda
