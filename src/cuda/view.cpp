#include "cuda/view.h"

#include <algorithm>

#include "ops/broadcast.h"

namespace ferry::cuda {

View View::of_number(const Tensor& number) {
  return {kNoBuffer, !is_float(number.dtype()), number.shape(), Ints(number.shape().size(), 0), 0,
          number};
}

View View::broadcast(const Shape& target) const {
  return {buffer, is_integer, target, ops::broadcast_strides(shape, strides, target),
          offset, number};
}

std::optional<View> View::reshaped(const Shape& target) const {
  const std::optional<Ints> recut = reshaped_strides(shape, strides, target);
  if (!recut) return std::nullopt;
  return View{buffer, is_integer, target, *recut, offset, number};
}

FerryMap describe_map(FerryFunction function, const std::vector<View>& inputs, const View& output) {
  FerryMap map{};
  map.function = function;
  std::vector<std::pair<View, FerryOperand*>> operands{{output, &map.output}};
  for (size_t i = 0; i < std::size(map.inputs); ++i) {
    map.inputs[i].is_integer = 1;  // an unused input is the integer 0, which suits both types
    if (i < inputs.size()) operands.emplace_back(inputs[i].broadcast(output.shape), &map.inputs[i]);
  }
  for (const size_t axis : output.order()) {
    const int64_t size = output.shape[axis];
    if (size == 1) continue;
    const bool merges =
        map.rank > 0 && std::all_of(operands.begin(), operands.end(), [&](const auto& operand) {
          return operand.second->strides[map.rank - 1] == operand.first.strides[axis] * size;
        });
    if (!merges) map.sizes[map.rank++] = 1;
    map.sizes[map.rank - 1] *= size;
    for (const auto& [view, operand] : operands)
      operand->strides[map.rank - 1] = view.strides[axis];
  }
  if (map.rank == 0) map.sizes[map.rank++] = 1;
  for (const auto& [view, operand] : operands) {
    operand->is_integer = view.is_integer ? 1 : 0;
    if (!view.number.has_data()) continue;
    operand->real = static_cast<float>(view.number.to_reals()[0]);
    operand->whole = view.number.to_ints()[0];
  }
  return map;
}

}  // namespace ferry::cuda
