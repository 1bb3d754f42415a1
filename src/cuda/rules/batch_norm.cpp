// Batch norm, with constant parameters and while it trains; see ops/training/batch_norm.cpp.
#include "cuda/rules/epilogue.h"
#include "cuda/rules/formula.h"
#include "cuda/rules/rules.h"
#include "cuda/rules/strands.h"

namespace ferry::cuda {
namespace {

using ops::Primitive;

// A call whose first input is taken with channels last.
class Channelwise {
 public:
  Channelwise(CudaLowering& lowering, const FusedOperation& fused)
      : order(channels_last(fused.call.shape(0).size())),
        x(lowering.dense(fused.operation.inputs[0], order)),
        strands{1, x.count() / x.shape[1], x.shape[1]},
        lowering_(lowering),
        fused_(fused) {}

  // An input with a number for each channel.
  View parameter(size_t input) const {
    return plain_input(lowering_, fused_, input).reshaped({strands.inner}).value();
  }

  // One of the call's outputs, or a temporary if it is left out.
  View list(size_t output) const {
    const std::vector<ValueId>& ids = fused_.operation.outputs;
    return output < ids.size() ? lowering_.output(ids[output], {0}) : scratch();
  }

  View scratch() const { return lowering_.temporary(DType::f32, {strands.inner}, {0}); }

  // A list, so that it broadcasts to x.
  View across(const View& list) const {
    Shape shape(x.shape.size() - 1, 1);
    shape[0] = strands.inner;
    return list.reshaped(shape).value();
  }

  int deviation(Formula& f, const View& variance) const {
    const int epsilon = f.number(fused_.call.node.real("epsilon", 1e-5F));
    return f.activate({passes::Activation::Kind::square_root},
                      f.apply(Primitive::add, f.input(variance), epsilon));
  }

  const Order order;
  const View x;
  const FerryStrands strands;

 private:
  CudaLowering& lowering_;
  const FusedOperation& fused_;
};

bool is_batch_norm(const ops::Call& call) { return call.constant_from(1); }

void lower_batch_norm(CudaLowering& lowering, const FusedOperation& fused) {
  const Channelwise c(lowering, fused);
  const Epilogue epilogue(lowering, fused,
                          ops::batch_norm_affine(fused.call).then(fused.epilogue.affine), c.order);
  epilogue.emit(lowering, c.x, lowering.output(fused.epilogue.output, c.order));
}

// The mean is taken away first, since a scale and a shift alone would cancel far from zero.
void lower_live_batch_norm(CudaLowering& lowering, const FusedOperation& fused) {
  const Channelwise c(lowering, fused);
  const passes::Epilogue& epilogue = fused.epilogue;
  Formula f(c.x.shape);
  const auto with = [&](Primitive how, int value, const View& list) {
    return f.apply(how, value, f.input(c.across(list)));
  };
  int y = with(Primitive::subtract, f.input(c.x), c.parameter(3));
  y = f.apply(Primitive::divide, y, c.deviation(f, c.across(c.parameter(4))));
  y = with(Primitive::add, with(Primitive::multiply, y, c.parameter(1)), c.parameter(2));
  if (!is_all(epilogue.affine.scale, 1))
    y = with(Primitive::multiply, y, lowering.floats(epilogue.affine.scale));
  if (!is_all(epilogue.affine.shift, 0))
    y = with(Primitive::add, y, lowering.floats(epilogue.affine.shift));
  if (epilogue.residual != passes::kNoValue)
    y = f.apply(Primitive::add, y, f.input(lowering.view(epilogue.residual)));
  if (epilogue.activation.kind != passes::Activation::Kind::none)
    y = f.activate(epilogue.activation, y);
  f.output(y, lowering.output(epilogue.output, c.order));
  f.emit(lowering, c.order);
}

void lower_moments(CudaLowering& lowering, const FusedOperation& fused) {
  const Channelwise c(lowering, fused);
  const auto count = static_cast<float>(c.strands.length);
  const View mean = c.list(0);
  emit_reduction(lowering, {FERRY_REDUCE_SUM, c.strands, c.x, {}, {}, count}, mean);
  emit_reduction(lowering, {FERRY_REDUCE_SQUARES, c.strands, c.x, mean, {}, count}, c.list(1));
}

void lower_norm_gradient(CudaLowering& lowering, const FusedOperation& fused) {
  const Channelwise c(lowering, fused);
  const View dy = lowering.dense(fused.operation.inputs[2], c.order);
  const View products = c.scratch();
  const View for_scale = c.list(0);
  const View for_bias = c.list(1);
  emit_reduction(lowering, {FERRY_REDUCE_SUM, c.strands, c.x, c.parameter(3), dy}, products);
  emit_reduction(lowering, {FERRY_REDUCE_SUM, c.strands, dy}, for_bias);

  // dx = (dy - for_bias / count - (x - mean) * slope) * gain
  const View slope = c.scratch();
  const View gain = c.scratch();
  const auto count = static_cast<double>(c.strands.length);
  Formula lists({c.strands.inner});
  const int deviation = c.deviation(lists, c.parameter(4));
  const int sum = lists.apply(Primitive::divide, lists.input(products), deviation);
  const int divisor = lists.apply(Primitive::multiply, deviation, lists.number(count));
  lists.output(sum, for_scale);
  lists.output(lists.apply(Primitive::divide, sum, divisor), slope);
  lists.output(lists.apply(Primitive::divide, lists.input(c.parameter(1)), deviation), gain);
  lists.emit(lowering, {0});
  if (fused.operation.outputs.size() < 3) return;

  Formula f(c.x.shape);
  const auto with = [&](Primitive how, int value, const View& list) {
    return f.apply(how, value, f.input(c.across(list)));
  };
  const int spread = with(Primitive::subtract, f.input(c.x), c.parameter(3));
  const int along = with(Primitive::multiply, spread, slope);
  const int shared = with(Primitive::multiply, f.number(1 / count), for_bias);
  const int own = f.apply(Primitive::subtract, f.input(dy), shared);
  f.output(with(Primitive::multiply, f.apply(Primitive::subtract, own, along), gain),
           lowering.output(fused.operation.outputs[2], c.order));
  f.emit(lowering, c.order);
}

}  // namespace

const Rule kBatchNormRule{is_batch_norm, lower_batch_norm, 1};
const Rule kLiveBatchNormRule{nullptr, lower_live_batch_norm, 1};
const Rule kMomentsRule{nullptr, lower_moments};
const Rule kNormGradientRule{nullptr, lower_norm_gradient};

}  // namespace ferry::cuda
