// Reductions, softmax and normalisations: all work along some of a tensor's axes.
#include "cuda/rules/strands.h"

#include <algorithm>

#include "cuda/rules/rules.h"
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

// The marked axes are neighbours in `order`.
FerryStrands strands_of(const Shape& shape, const Order& order, const std::vector<bool>& marked) {
  FerryStrands strands{1, 1, 1};
  for (const size_t axis : order)
    (marked[axis]          ? strands.length
     : strands.length == 1 ? strands.outer
                           : strands.inner) *= shape[axis];
  return strands;
}

void launch_reduction(CudaLowering& lowering, const Reduction& r, int64_t parts, const View& y) {
  lowering.launch(&FerryKernels::reduce, {r.x, r.centers, r.factors, y}, [=](const Frame& frame) {
    return FerryReduction{r.kind,        r.strands,           parts,
                          frame.at(r.x), frame.at(r.centers), frame.at(r.factors),
                          frame.at(y),   r.divisor,           r.takes_root ? 1 : 0};
  });
}

struct ReductionRow {
  enum class Then { nothing, divide, root };

  const char* operators;
  FerryReductionKind kind;
  Then then = Then::nothing;
};

constexpr ReductionRow kReductions[] = {
    {"GlobalAveragePool ReduceMean", FERRY_REDUCE_SUM, ReductionRow::Then::divide},
    {"GlobalMaxPool ReduceMax", FERRY_REDUCE_MAXIMUM},
    {"ReduceL1", FERRY_REDUCE_MAGNITUDES},
    {"ReduceL2", FERRY_REDUCE_SQUARES, ReductionRow::Then::root},
    {"ReduceMin", FERRY_REDUCE_MINIMUM},
    {"ReduceSum", FERRY_REDUCE_SUM},
    {"ReduceSumSquare", FERRY_REDUCE_SQUARES},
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
  const ReductionRow& row = *ops::row_for(fused.call.node, kReductions);
  Reduction reduction{row.kind, strands_of(x.shape, order, reduced), x};
  if (row.then == ReductionRow::Then::divide)
    reduction.divisor = static_cast<float>(reduction.strands.length);
  reduction.takes_root = row.then == ReductionRow::Then::root;
  emit_reduction(lowering, reduction, y);
  lowering.define(fused.epilogue.output,
                  y.reshaped(lowering.tensor(fused.epilogue.output).shape()).value());
}

void lower_softmax(CudaLowering& lowering, const FusedOperation& fused) {
  const std::vector<bool> joint = ops::softmax_axes(fused.call);
  const Order order = order_joining(lowering.view(fused.operation.inputs[0]), joint);
  const View x = lowering.dense(fused.operation.inputs[0], order);
  const View y = lowering.output(fused.epilogue.output, order);
  const FerryStrands strands = strands_of(x.shape, order, joint);
  const int logarithms = ops::operator_of(fused.call.node).gives_logarithms ? 1 : 0;
  lowering.launch(&FerryKernels::softmax, {x, y}, [=](const Frame& frame) {
    return FerrySoftmax{strands, frame.at(x), frame.at(y), logarithms};
  });
}

void standardize(CudaLowering& lowering, const passes::Norm& norm, const View& scale,
                 const View& shift) {
  const Order order = row_major(lowering.tensor(norm.input).shape().size());
  const View x = lowering.dense(norm.input, order);
  const View y =
      lowering.output(norm.output, row_major(lowering.tensor(norm.output).shape().size()));
  const FerryStrands strands{x.count() / norm.length, norm.length, 1};
  lowering.launch(&FerryKernels::standardize, {x, y, scale, shift}, [=](const Frame& frame) {
    return FerryStandardization{strands,
                                frame.at(x),
                                frame.at(y),
                                norm.centers ? 1 : 0,
                                static_cast<float>(norm.epsilon),
                                frame.at(scale),
                                frame.at(shift)};
  });
}

void lower_standardization(CudaLowering& lowering, const FusedOperation& fused) {
  const ops::Standardization how = ops::standardization_of(fused.call);
  const auto parameter = [&](size_t input, const Shape& shape) {
    return fused.call.has(input) ? plain_input(lowering, fused, input).reshaped(shape).value()
                                 : View();
  };
  const View scale = parameter(1, how.scale_shape);
  const View shift = parameter(2, how.bias_shape);
  const passes::Norm norm{fused.operation.inputs[0], fused.epilogue.output, how.length, how.centers,
                          how.epsilon};
  const int64_t count = fused.call.inputs[0].count() / how.length;
  // The kernel applies parameters that have one value for each position in a strand.
  const auto follows_strand = [&](const View& view) {
    const std::optional<View> rows = view.broadcast(how.shape).reshaped({count, how.length});
    return view.buffer == kNoBuffer ||
           (view.count() == how.length && rows && rows->strides[1] == 1 &&
            (count == 1 || rows->strides[0] == 0));
  };
  if (follows_strand(scale) && follows_strand(shift))
    return standardize(lowering, norm, scale, shift);
  emit_norm(lowering, norm);
  const View grouped = lowering.view(norm.output).reshaped(how.shape).value();
  lowering.map({FERRY_MULTIPLY_ADD, 0, 0}, {grouped, scale, shift}, grouped);
}

}  // namespace

void emit_norm(CudaLowering& lowering, const passes::Norm& norm) {
  standardize(lowering, norm, {}, {});
}

// A few long strands would keep only a few blocks busy, so they are reduced in parts first.
void emit_reduction(CudaLowering& lowering, const Reduction& reduction, const View& y) {
  constexpr int64_t kPart = 1024;
  const auto [outer, length, inner] = reduction.strands;
  if (length <= 2 * kPart || outer * inner >= length)
    return launch_reduction(lowering, reduction, 1, y);
  const int64_t parts = ceil_div(length, kPart);
  const View partial = lowering.temporary(DType::f32, {outer, parts, inner}, row_major(3));
  Reduction first = reduction;
  Reduction second{reduction.kind, {outer, parts, inner}, partial};
  std::swap(first.divisor, second.divisor);
  std::swap(first.takes_root, second.takes_root);
  if (second.kind == FERRY_REDUCE_SQUARES) second.kind = FERRY_REDUCE_SUM;
  launch_reduction(lowering, first, parts, partial);
  launch_reduction(lowering, second, 1, y);
}

const Rule kReductionRule{is_reduction, lower_reduction};
const Rule kSoftmaxRule{nullptr, lower_softmax};
const Rule kStandardizationRule{ops::is_plain_standardization, lower_standardization};

}  // namespace ferry::cuda
