#include "lowering/view_rules.h"

#include <algorithm>

namespace ferry::lowering {

bool is_reshape(const ops::Call& call) {
  return ops::operator_of(call.node).kind == ops::Kind::views;
}

void lower_reshape(Lowering& lowering, const FusedOperation& fused) {
  const View x = lowering.view(fused.operation.inputs[0]);
  const Shape& shape = lowering.tensor(fused.epilogue.output).shape();
  if (const std::optional<View> y = x.reshaped(shape))
    return lowering.define(fused.epilogue.output, *y);
  // No view has the new shape, so the elements are copied. The copy stays channels-last if it can
  // be viewed in the old shape, as after a channel shuffle.
  const Order last = channels_last(shape.size());
  const bool stays_last = x.layout() == Layout::channels_last &&
                          reshaped_strides(shape, dense_strides(shape, last), x.shape);
  const View y =
      lowering.output(fused.epilogue.output, stays_last ? last : row_major(shape.size()));
  lowering.copy(x, y.reshaped(x.shape).value());
}

void lower_strided(Lowering& lowering, const FusedOperation& fused) {
  const View x = lowering.view(fused.operation.inputs[0]);
  const std::vector<ops::StridedView> parts = ops::strided_views(fused.call, x.strides);
  for (size_t i = 0; i < fused.operation.outputs.size(); ++i)
    lowering.define(fused.operation.outputs[i], x.select(parts[i]));
}

void lower_concat(Lowering& lowering, const FusedOperation& fused) {
  const std::vector<ValueId>& parts = fused.operation.inputs;
  const Tensor& result = lowering.tensor(fused.epilogue.output);
  const size_t axis = ops::resolve_axis(fused.call.node.integer("axis"), result.rank());
  const bool any_is_last = std::any_of(parts.begin(), parts.end(), [&](ValueId id) {
    return lowering.layout_of(id) == Layout::channels_last;
  });
  const Layout layout = any_is_last ? Layout::channels_last : Layout::plain;
  View place = lowering.output(fused.epilogue.output, order_in(layout, result.shape()));
  for (const ValueId id : parts) {
    place.shape = lowering.tensor(id).shape();
    lowering.copy(lowering.view(id), place);
    place.offset += place.shape[axis] * place.strides[axis];
  }
}

}  // namespace ferry::lowering
