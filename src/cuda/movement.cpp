// Operators that rearrange elements. Most only make a new view.
#include "ops/movement.h"

#include "cuda/rules.h"

namespace ferry::cuda {
namespace {

bool is_view(const ops::Call& call) { return ops::operator_of(call.node).kind == ops::Kind::views; }

void lower_view(Lowering& lowering, const FusedOperation& fused) {
  const ValueId input = fused.operation.inputs[0];
  const Shape& shape = lowering.tensor(fused.epilogue.output).shape();
  std::optional<View> view = lowering.view(input).reshaped(shape);
  if (!view) view = lowering.dense(input, row_major(fused.call.shape(0).size())).reshaped(shape);
  lowering.define(fused.epilogue.output, view.value());
}

void lower_strided(Lowering& lowering, const FusedOperation& fused) {
  const View x = lowering.view(fused.operation.inputs[0]);
  const std::vector<ops::StridedView> parts = ops::strided_views(fused.call, x.strides);
  for (size_t i = 0; i < fused.operation.outputs.size(); ++i)
    lowering.define(fused.operation.outputs[i],
                    {x.buffer, x.is_integer, parts[i].shape, parts[i].strides,
                     x.offset + parts[i].offset, x.number});
}

void lower_concat(Lowering& lowering, const FusedOperation& fused) {
  const size_t axis =
      ops::resolve_axis(fused.call.node.integer("axis"), fused.call.inputs[0].rank());
  const View last = lowering.view(fused.operation.inputs.back());
  const Order order = last.order();
  View part = lowering.output(fused.epilogue.output,
                              last.is_dense(order) ? order : row_major(order.size()));
  for (const ValueId input : fused.operation.inputs) {
    part.shape = lowering.tensor(input).shape();
    lowering.map(kCopy, {lowering.view(input)}, part);
    part.offset += part.shape[axis] * part.strides[axis];
  }
}

void lower_gather(Lowering& lowering, const FusedOperation& fused) {
  const Shape& shape = fused.call.shape(0);
  const size_t axis =
      ops::resolve_axis(fused.call.node.integer("axis", 0), fused.call.inputs[0].rank());
  const View x = lowering.dense(fused.operation.inputs[0], row_major(shape.size()));
  const View indices =
      lowering.dense(fused.operation.inputs[1], row_major(fused.call.shape(1).size()));
  const View y =
      lowering.output(fused.epilogue.output, row_major(shape.size() - 1 + indices.shape.size()));
  const int64_t outer = size_between(shape, 0, axis);
  const int64_t inner = size_between(shape, axis + 1, shape.size()) * x.element_bytes() / 4;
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

const Rule kViewRule{is_view, lower_view};
const Rule kStridedRule{ops::is_strided, lower_strided};
const Rule kConcatRule{nullptr, lower_concat};
const Rule kGatherRule{nullptr, lower_gather};

}  // namespace ferry::cuda
