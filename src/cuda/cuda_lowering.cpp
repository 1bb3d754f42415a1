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
    map.inputs[i].type = FERRY_INT64;  // an unused input is the integer 0, which suits any type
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
    operand->type = plugin_type(view.type).value();
    if (!view.number.has_data()) continue;
    operand->real = static_cast<float>(view.number.to_reals()[0]);
    operand->whole = view.number.to_ints()[0];
  }
  return map;
}

}  // namespace

std::optional<FerryType> plugin_type(DType type) {
  switch (type) {
    case DType::f32: return FERRY_FLOAT32;
    case DType::boolean: return FERRY_BOOL;
    case DType::i8: return FERRY_INT8;
    case DType::u8: return FERRY_UINT8;
    case DType::i16: return FERRY_INT16;
    case DType::u16: return FERRY_UINT16;
    case DType::i32: return FERRY_INT32;
    case DType::u32: return FERRY_UINT32;
    case DType::i64:
    case DType::u64: return FERRY_INT64;
    default: return std::nullopt;
  }
}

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
    frame.device.launch(&FerryKernels::map, launch);
  });
}

}  // namespace ferry::cuda
