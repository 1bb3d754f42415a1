#include "cuda/rules/epilogue.h"

#include <algorithm>

#include "cuda/rules/formula.h"
#include "cuda/rules/rules.h"

namespace ferry::cuda {

bool is_all(const std::vector<double>& values, double expected) {
  return std::all_of(values.begin(), values.end(), [=](double value) { return value == expected; });
}

std::vector<double> scale_for_weights(const FusedOperation& fused) {
  const std::vector<double>& scale = fused.epilogue.affine.scale;
  return fused.call.inputs[1].has_data() && !is_all(scale, 1) ? scale : std::vector<double>();
}

Epilogue::Epilogue(CudaLowering& lowering, const FusedOperation& fused,
                   const ops::ChannelAffine& affine, const Order& order)
    : scale_(is_all(affine.scale, 1) ? View() : lowering.floats(affine.scale)),
      shift_(is_all(affine.shift, 0) ? View() : lowering.floats(affine.shift)),
      residual_(fused.epilogue.residual == passes::kNoValue
                    ? View()
                    : lowering.dense(fused.epilogue.residual, order)),
      activation_(function_of(fused.epilogue.activation)),
      channels_(static_cast<int64_t>(affine.shift.size())) {}

Epilogue Epilogue::with_bias(CudaLowering& lowering, const FusedOperation& fused,
                             const Order& order, double factor, bool weights_are_scaled) {
  const bool is_live = factor != 0 && !fused.call.constant_from(2);
  const std::vector<double>& scale = fused.epilogue.affine.scale;
  Epilogue epilogue(
      lowering, fused,
      {weights_are_scaled ? std::vector<double>() : scale, fused.bias(is_live ? 0 : factor)},
      order);
  if (!is_live) return epilogue;
  const Shape channels{epilogue.channels_};
  const View bias =
      plain_input(lowering, fused, 2).reshaped({fused.call.inputs[2].count()}).value();
  std::vector<double> factors = scale;
  for (double& each : factors) each *= factor;
  if (bias.shape == channels && is_all(factors, 1) && epilogue.shift_.buffer == kNoBuffer) {
    epilogue.shift_ = bias;
    return epilogue;
  }
  const View shift = lowering.temporary(DType::f32, channels, {0});
  lowering.map({FERRY_MULTIPLY_ADD, 0, 0}, {bias, lowering.floats(factors), epilogue.shift_},
               shift);
  epilogue.shift_ = shift;
  return epilogue;
}

std::vector<View> Epilogue::views_and(std::vector<View> others) const {
  others.insert(others.end(), {scale_, shift_, residual_});
  return others;
}

FerryEpilogue Epilogue::at(const Frame& frame, int64_t first) const {
  const float* residual = frame.at(residual_);
  return {frame.at(scale_), frame.at(shift_), residual != nullptr ? residual + first : nullptr,
          activation_};
}

void Epilogue::emit(CudaLowering& lowering, const View& x, const View& y) const {
  if (x.buffer == y.buffer && scale_.buffer == kNoBuffer && shift_.buffer == kNoBuffer &&
      residual_.buffer == kNoBuffer && activation_.operation == FERRY_COPY)
    return;
  lowering.launch(&FerryKernels::finish, views_and({x, y}), [*this, x, y](const Frame& frame) {
    return FerryFinish{frame.at(x), frame.at(y), y.count() / channels_, channels_, at(frame)};
  });
}

}  // namespace ferry::cuda
