// Operators that rearrange elements. Most only make a new view, and the rest copy.
#include "ops/movement.h"

#include <algorithm>

#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

void lower_view(Lowering& lowering, const FusedOperation& fused) {
  const View x = lowering.view(fused.operation.inputs[0]);
  const Tensor& result = lowering.tensor(fused.epilogue.output);
  const Shape& shape = result.shape();
  if (const auto strides = reshaped_strides(x.shape, x.strides, shape))
    return lowering.define(fused.epilogue.output, {{shape, *strides, x.offset}, x.buffer});
  // No view has the new shape, so the elements are copied. The copy stays channels-last if it can
  // be viewed in the old shape, as after a channel shuffle.
  const auto target_in = [&](Layout layout) {
    return reshaped_strides(shape, dense_strides(shape, order_in(layout, shape)), x.shape);
  };
  const bool stays_last = x.layout() == Layout::channels_last && target_in(Layout::channels_last);
  const Layout layout = stays_last ? Layout::channels_last : Layout::plain;
  lowering.copy(
      x, {{x.shape, target_in(layout).value()}, lowering.allocate(fused.epilogue.output, layout)},
      result.dtype());
}

void lower_strided(Lowering& lowering, const FusedOperation& fused) {
  const View x = lowering.view(fused.operation.inputs[0]);
  std::vector<ops::StridedView> parts = ops::strided_views(fused.call, x.strides);
  for (size_t i = 0; i < fused.operation.outputs.size(); ++i) {
    parts[i].offset += x.offset;
    lowering.define(fused.operation.outputs[i], {parts[i], x.buffer});
  }
}

void lower_concat(Lowering& lowering, const FusedOperation& fused) {
  const std::vector<ValueId>& parts = fused.operation.inputs;
  const Tensor& result = lowering.tensor(fused.epilogue.output);
  const size_t axis = ops::resolve_axis(fused.call.node.integer("axis"), result.rank());
  const bool any_is_last = std::any_of(parts.begin(), parts.end(), [&](ValueId id) {
    return lowering.layout_of(id) == Layout::channels_last;
  });
  const Layout layout = any_is_last ? Layout::channels_last : Layout::plain;
  View place =
      View::dense(lowering.allocate(fused.epilogue.output, layout), result.shape(), layout);
  for (const ValueId id : parts) {
    lowering.copy(lowering.view(id), place, result.dtype());
    place.offset += lowering.tensor(id).shape()[axis] * place.strides[axis];
  }
}

bool pads_with_number(const ops::Call& call) {
  if (!call.constant_from(1) || !is_float(call.inputs[0].dtype())) return false;
  const ops::Padding padding = ops::padding_of(call);
  const auto crops = [](const Ints& sizes) {
    return *std::min_element(sizes.begin(), sizes.end()) < 0;
  };
  return call.node.string("mode", "constant") == "constant" && !crops(padding.before) &&
         !crops(padding.after);
}

void lower_pad(Lowering& lowering, const FusedOperation& fused) {
  const ValueId input = fused.operation.inputs[0];
  const auto fill = static_cast<float>(ops::pad_value(fused.call).to_reals()[0]);
  lowering.define(fused.epilogue.output, lowering.padded(input, lowering.layout_of(input),
                                                         ops::padding_of(fused.call), fill));
}

bool is_movement(const ops::Call& call) {
  return ops::operator_of(call.node).kind == ops::Kind::moves;
}

Tensor view_of(const Tensor& declared, const char* data) {
  return Tensor::view(storage_type(declared.dtype(), Precision::float32), declared.shape(), data);
}

// The operator's own kernel, on the buffers.
void lower_movement(Lowering& lowering, const FusedOperation& fused) {
  std::vector<BufferId> inputs;
  for (const ValueId id : fused.operation.inputs)
    inputs.push_back(lowering.read(id, Layout::plain));
  std::vector<std::pair<Tensor, BufferId>> outputs;
  for (const ValueId id : fused.operation.outputs)
    outputs.emplace_back(lowering.tensor(id), lowering.write(id, Layout::plain));
  lowering.emit([inputs, outputs, declared = fused.call](const Frame& frame) {
    ops::Call call = declared;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (call.has(i)) call.inputs[i] = view_of(call.inputs[i], frame.at<char>(inputs[i]));
    }
    ops::Outputs results;
    for (const auto& [type, buffer] : outputs)
      results.push_back(view_of(type, frame.at<char>(buffer)));
    ops::evaluate(call, {}, results);
  });
}

}  // namespace

const Rule kViewRule{
    [](const ops::Call& call) { return ops::operator_of(call.node).kind == ops::Kind::views; },
    lower_view};
const Rule kStridedRule{ops::is_strided, lower_strided};
const Rule kConcatRule{nullptr, lower_concat};
const Rule kPadRule{pads_with_number, lower_pad};
const Rule kMovementRule{is_movement, lower_movement};

}  // namespace ferry::cpu
