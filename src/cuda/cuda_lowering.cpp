#include "cuda/cuda_lowering.h"

#include <algorithm>

#include "cuda/scaled_weights.h"
#include "lowering/chain_order.h"

namespace ferry::cuda {
namespace {

// All but the addresses.
FerryMap describe_map(FerryFunction function, const std::vector<View>& inputs, const View& output) {
  FerryMap map{};
  map.function = function;
  std::vector<std::pair<View, FerryOperand*>> operands{{output, &map.output}};
  for (size_t i = 0; i < std::size(map.inputs); ++i) {
    map.inputs[i].type = FERRY_INT64;  // an unused input is the integer 0, which suits any type
    if (i < inputs.size()) operands.emplace_back(inputs[i].broadcast(output.shape), &map.inputs[i]);
  }
  map.rank = describe_operands(operands, output.order(), map.sizes);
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

int describe_operands(const std::vector<std::pair<View, FerryOperand*>>& operands,
                      const Order& order, int64_t* sizes) {
  int rank = 0;
  for (const size_t axis : order) {
    const int64_t size = operands[0].first.shape[axis];
    if (size == 1) continue;
    const bool merges =
        rank > 0 && std::all_of(operands.begin(), operands.end(), [&](const auto& operand) {
          return operand.second->strides[rank - 1] == operand.first.strides[axis] * size;
        });
    if (!merges) sizes[rank++] = 1;
    sizes[rank - 1] *= size;
    for (const auto& [view, operand] : operands) operand->strides[rank - 1] = view.strides[axis];
  }
  if (rank == 0) sizes[rank++] = 1;
  for (const auto& [view, operand] : operands) {
    operand->type = plugin_type(view.type).value();
    if (!view.number.has_data()) continue;
    operand->real = static_cast<float>(view.number.to_reals()[0]);
    operand->whole = view.number.to_ints()[0];
  }
  return rank;
}

View CudaLowering::table(const Tensor& values) {
  return dense_view(buffers_.add_weights(cache_.by_content(values)), values.shape(), {0});
}

View CudaLowering::floats(const std::vector<double>& values) {
  return table(Tensor::of_reals(DType::f32, {static_cast<int64_t>(values.size())}, values));
}

View CudaLowering::factor(const View& view, const Order& order) {
  if (!has_halves_) return dense(view, order);
  const Narrowed key{view.buffer, view.offset, view.shape, view.strides, order};
  if (const auto known = narrowed_.find(key); known != narrowed_.end()) return known->second;
  // Only the map can fill in a number, or transpose with accesses that coalesce.
  const size_t innermost = lowering::innermost_axis(view.shape, order);
  const bool is_ready =
      view.buffer != kNoBuffer && (innermost == order.size() || view.strides[innermost] == 1);
  View halves = narrowed(is_ready ? view : dense(view, order), order);
  if (view.buffer != kNoBuffer) narrowed_[key] = halves;
  return halves;
}

View CudaLowering::factor(ValueId id, DType type, const Order& order) {
  return type == DType::f16 ? factor(view(id), order) : dense(id, order);
}

Factor CudaLowering::weights(ValueId id, DType type, const Order& order, size_t axis,
                             const std::vector<double>& scale) {
  const Tensor& source = tensor(id);
  if (!source.has_data() || (type == DType::f32 && scale.empty())) return {factor(id, type, order)};
  using lowering::recipe_of;
  const std::shared_ptr<lowering::Weights> packed = cache_.by_source(
      scaled_weights(source, type, order, axis, scale),
      cat({"scaled on ", axis, recipe_of(source.shape()), recipe_of(order), recipe_of(scale)}));
  return {dense_view(buffers_.add_weights(packed), source.shape(), order), packed->unit};
}

View CudaLowering::narrowed(const View& floats, const Order& order) {
  View halves = temporary(DType::f16, floats.shape, order);
  if (halves.count() == 0) return halves;
  if (narrowings_ == 0) {
    constexpr int64_t kWords = sizeof(FerryRange) / sizeof(uint32_t);
    ranges_ = temporary(DType::u32, {most_narrowings_ * kWords}, {0});
    copy(View(), ranges_);
  }
  View as_floats = halves;
  as_floats.type = DType::f32;
  launch(&FerryKernels::narrow, {floats, halves, ranges_},
         [=, ranges = ranges_, number = narrowings_++,
          described = describe_map(kCopy, {floats}, as_floats)](const Frame& frame) {
           FerryNarrowing narrowing{described, frame.at<FerryRange>(ranges) + number,
                                    reporter_of(frame)};
           narrowing.copy.inputs[0].data = frame.at(floats);
           narrowing.copy.output.data = frame.at<char>(halves);
           return narrowing;
         });
  return halves;
}

void CudaLowering::end_segment() {
  if (narrowings_ == 0) return;
  launch(&FerryKernels::check_ranges, {ranges_},
         [ranges = ranges_, count = narrowings_](const Frame& frame) {
           return FerryRangeCheck{frame.at<FerryRange>(ranges), count, frame.misfit};
         });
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
