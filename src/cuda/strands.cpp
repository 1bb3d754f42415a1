// Reductions, softmax and normalisations: all work along some of a tensor's axes.
#include <algorithm>

#include "cuda/rules.h"
#include "ops/reductions.h"
#include "ops/standardization.h"

namespace ferry::cuda {
namespace {

// An order of axes in which the marked ones are neighbours. It is the view's own order if possible.
Order order_joining(const View& view, const std::vector<bool>& marked) {
  Order order = view.order();
  const auto first = std::find_if(order.begin(), order.end(), [&](size_t axis) {
    return marked[axis] && view.shape[axis] != 1;
  });
  std::stable_partition(first, order.end(), [&](size_t axis) { return marked[axis]; });
  return order;
}

// With no addresses yet. The marked axes are neighbours in `order`.
FerryStrands describe_strands(FerryStrandKind kind, const Shape& shape, const Order& order,
                              const std::vector<bool>& marked) {
  FerryStrands strands{kind, nullptr, nullptr, 1, 1, 1, 0, nullptr, nullptr};
  for (const size_t axis : order)
    (marked[axis]          ? strands.length
     : strands.length == 1 ? strands.outer
                           : strands.inner) *= shape[axis];
  return strands;
}

void emit_strands(CudaLowering& lowering, const FerryStrands& described, const View& x,
                  const View& y, const View& scale = {}, const View& shift = {}) {
  lowering.emit({x, y, scale, shift}, [=](const Frame& frame) {
    FerryStrands strands = described;
    strands.x = frame.at(x);
    strands.y = frame.at(y);
    strands.scale = frame.at(scale);
    strands.shift = frame.at(shift);
    frame.device.launch(&FerryKernels::strands, strands);
  });
}

struct ReductionRow {
  const char* operators;
  FerryStrandKind kind;
};

constexpr ReductionRow kReductions[] = {
    {"GlobalAveragePool", FERRY_STRAND_MEAN},
    {"GlobalMaxPool", FERRY_STRAND_MAXIMUM},
    {"ReduceL1", FERRY_STRAND_L1},
    {"ReduceL2", FERRY_STRAND_L2},
    {"ReduceMax", FERRY_STRAND_MAXIMUM},
    {"ReduceMean", FERRY_STRAND_MEAN},
    {"ReduceMin", FERRY_STRAND_MINIMUM},
    {"ReduceSum", FERRY_STRAND_SUM},
    {"ReduceSumSquare", FERRY_STRAND_SUM_OF_SQUARES},
};

bool is_reduction(const ops::Call& call) {
  return ops::row_for(call.node, kReductions) != nullptr && is_float(call.inputs[0].dtype());
}

void lower_reduction(CudaLowering& lowering, const FusedOperation& fused) {
  const std::vector<bool> reduced = ops::reduced_axes(fused.call);
  const Order order = order_joining(lowering.view(fused.operation.inputs[0]), reduced);
  const View x = lowering.dense(fused.operation.inputs[0], order);
  Shape kept = x.shape;
  for (size_t axis = 0; axis < kept.size(); ++axis) kept[axis] = reduced[axis] ? 1 : kept[axis];
  const View y = lowering.temporary(x.type, kept, order);
  emit_strands(
      lowering,
      describe_strands(ops::row_for(fused.call.node, kReductions)->kind, x.shape, order, reduced),
      x, y);
  lowering.define(fused.epilogue.output,
                  y.reshaped(lowering.tensor(fused.epilogue.output).shape()).value());
}

void lower_softmax(CudaLowering& lowering, const FusedOperation& fused) {
  const std::vector<bool> joint = ops::softmax_axes(fused.call);
  const Order order = order_joining(lowering.view(fused.operation.inputs[0]), joint);
  const View x = lowering.dense(fused.operation.inputs[0], order);
  const FerryStrandKind kind = ops::operator_of(fused.call.node).gives_logarithms
                                   ? FERRY_STRAND_LOG_SOFTMAX
                                   : FERRY_STRAND_SOFTMAX;
  emit_strands(lowering, describe_strands(kind, x.shape, order, joint), x,
               lowering.output(fused.epilogue.output, order));
}

void lower_standardization(CudaLowering& lowering, const FusedOperation& fused) {
  const ops::Standardization how = ops::standardization_of(fused.call);
  const Order order = row_major(fused.call.shape(0).size());
  const auto parameter = [&](size_t input, const Shape& shape) {
    if (!fused.call.has(input)) return View();
    return lowering.dense(fused.operation.inputs[input], row_major(fused.call.shape(input).size()))
        .reshaped(shape)
        .value();
  };
  const View scale = parameter(1, how.scale_shape);
  const View shift = parameter(2, how.bias_shape);
  const View x = lowering.dense(fused.operation.inputs[0], order);
  const View y = lowering.output(fused.epilogue.output, order);
  const FerryStrands strands{how.centers ? FERRY_STRAND_STANDARDIZE : FERRY_STRAND_ROOT_MEAN_SQUARE,
                             nullptr,
                             nullptr,
                             x.count() / how.length,
                             how.length,
                             1,
                             static_cast<float>(how.epsilon),
                             nullptr,
                             nullptr};
  // The kernel applies parameters that have one value for each position in a strand.
  const auto follows_strand = [&](const View& view) {
    const std::optional<View> rows =
        view.broadcast(how.shape).reshaped({strands.outer, strands.length});
    return view.buffer == kNoBuffer ||
           (view.count() == strands.length && rows && rows->strides[1] == 1 &&
            (strands.outer == 1 || rows->strides[0] == 0));
  };
  if (follows_strand(scale) && follows_strand(shift))
    return emit_strands(lowering, strands, x, y, scale, shift);
  emit_strands(lowering, strands, x, y);
  const View grouped = y.reshaped(how.shape).value();
  lowering.map({FERRY_MULTIPLY_ADD, 0, 0}, {grouped, scale, shift}, grouped);
}

}  // namespace

const Rule kReductionRule{is_reduction, lower_reduction};
const Rule kSoftmaxRule{nullptr, lower_softmax};
const Rule kStandardizationRule{ops::is_plain_standardization, lower_standardization};

}  // namespace ferry::cuda
