#include "cuda/cuda_lowering.h"

#include <algorithm>

namespace ferry::cuda {
namespace {

// All but the addresses, with axes merged where that is possible.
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
    operand->is_integer = is_float(view.type) ? 0 : 1;
    if (!view.number.has_data()) continue;
    operand->real = static_cast<float>(view.number.to_reals()[0]);
    operand->whole = view.number.to_ints()[0];
  }
  return map;
}

}  // namespace

View CudaLowering::table(const Tensor& values) {
  return dense_view(buffers_.add_weights(cache_.by_content(values)), values.shape(), {0});
}

View CudaLowering::floats(const std::vector<double>& values) {
  return table(Tensor::of_reals(DType::f32, {static_cast<int64_t>(values.size())}, values));
}

void CudaLowering::emit(const std::vector<View>& used, CudaExecutable::Action action) {
  std::vector<lowering::BufferId> buffers(used.size());
  for (size_t i = 0; i < used.size(); ++i) buffers[i] = used[i].buffer;
  schedule_.add_step(operation(), std::move(action), buffers);
}

void CudaLowering::map(FerryFunction function, const std::vector<View>& inputs,
                       const View& output) {
  if (output.count() == 0) return;
  std::vector<View> used = inputs;
  used.push_back(output);
  emit(used, [used, described = describe_map(function, inputs, output)](const Frame& frame) {
    FerryMap launch = described;
    for (size_t i = 0; i + 1 < used.size(); ++i) launch.inputs[i].data = frame.at<char>(used[i]);
    launch.output.data = frame.at<char>(used.back());
    frame.device.call(&FerryCuda::map, &launch);
  });
}

}  // namespace ferry::cuda
