#include "cuda/epilogue.h"

#include <algorithm>

#include "cuda/rules.h"

namespace ferry::cuda {
namespace {

bool all_equal(const std::vector<double>& values, double expected) {
  return std::all_of(values.begin(), values.end(), [=](double value) { return value == expected; });
}

bool is_batch_norm(const ops::Call& call) { return call.constant_from(1); }

void lower_batch_norm(CudaLowering& lowering, const FusedOperation& fused) {
  const Order order = channels_last(fused.call.shape(0).size());
  const View x = lowering.dense(fused.operation.inputs[0], order);
  const Epilogue epilogue(lowering, fused,
                          ops::batch_norm_affine(fused.call).then(fused.epilogue.affine), order);
  epilogue.emit(lowering, x, lowering.output(fused.epilogue.output, order));
}

}  // namespace

FerryFunction function_of(const passes::Activation& activation) {
  using Kind = passes::Activation::Kind;
  const auto with = [&](FerryOperation operation) {
    return FerryFunction{operation, activation.a, activation.b};
  };
  switch (activation.kind) {
    case Kind::clamp: return with(FERRY_CLAMP);
    case Kind::leaky: return with(FERRY_LEAKY);
    case Kind::hard_sigmoid: return with(FERRY_HARD_SIGMOID);
    case Kind::hard_swish: return with(FERRY_HARD_SWISH);
    case Kind::sigmoid: return with(FERRY_SIGMOID);
    case Kind::tanh: return with(FERRY_TANH);
    case Kind::swish: return with(FERRY_SWISH);
    case Kind::gelu: return with(FERRY_GELU);
    case Kind::gelu_tanh: return with(FERRY_GELU_TANH);
    case Kind::erf: return with(FERRY_ERF);
    case Kind::exp: return with(FERRY_EXP);
    case Kind::log: return with(FERRY_LOG);
    case Kind::elu: return with(FERRY_ELU);
    case Kind::softplus: return with(FERRY_SOFTPLUS);
    case Kind::softsign: return with(FERRY_SOFTSIGN);
    case Kind::mish: return with(FERRY_MISH);
    case Kind::magnitude: return with(FERRY_ABS);
    case Kind::negate: return with(FERRY_NEGATE);
    case Kind::reciprocal: return with(FERRY_RECIPROCAL);
    case Kind::square: return with(FERRY_SQUARE);
    case Kind::square_root: return with(FERRY_SQRT);
    case Kind::none: break;
  }
  return kCopy;
}

Epilogue::Epilogue(CudaLowering& lowering, const FusedOperation& fused,
                   const ops::ChannelAffine& affine, const Order& order)
    : scale_(lowering.floats(affine.scale)),
      shift_(lowering.floats(affine.shift)),
      residual_(fused.epilogue.residual == passes::kNoValue
                    ? View()
                    : lowering.dense(fused.epilogue.residual, order)),
      activation_(function_of(fused.epilogue.activation)),
      is_identity_(all_equal(affine.scale, 1) && all_equal(affine.shift, 0) &&
                   residual_.buffer == kNoBuffer && activation_.operation == FERRY_COPY) {}

FerryEpilogue Epilogue::at(const Frame& frame) const {
  return {frame.at(scale_), frame.at(shift_), frame.at(residual_), activation_};
}

void Epilogue::emit(CudaLowering& lowering, const View& x, const View& y) const {
  if (is_identity_ && x.buffer == y.buffer) return;
  const int64_t channels = scale_.count();
  lowering.emit({x, y, residual_},
                [*this, x, y, channels, rows = y.count() / channels](const Frame& frame) {
                  const FerryFinish finish{frame.at(x), frame.at(y), rows, channels, at(frame)};
                  frame.device.launch(&FerryKernels::finish, finish);
                });
}

const Rule kBatchNormRule{is_batch_norm, lower_batch_norm, 1};

}  // namespace ferry::cuda
