// The scale, shift, residual and activation that follow a product or a convolution.
#pragma once

#include "cuda/cuda_lowering.h"

namespace ferry::cuda {

bool is_all(const std::vector<double>& values, double expected);

// The epilogue's scale, if the call's second input is a constant that can take it. Otherwise empty.
std::vector<double> scale_for_weights(const FusedOperation& fused);

class Epilogue {
 public:
  Epilogue() = default;

  // `order` is that of the fused operation's output, and has its channels innermost.
  Epilogue(CudaLowering& lowering, const FusedOperation& fused, const ops::ChannelAffine& affine,
           const Order& order);

  // Starts by adding the call's third input times `factor`, which need not be a constant. Leaves
  // out the scale if the weights have it.
  static Epilogue with_bias(CudaLowering& lowering, const FusedOperation& fused, const Order& order,
                            double factor, bool weights_are_scaled);

  // For a kernel that applies the epilogue itself, to the output from element `first` on.
  std::vector<View> views_and(std::vector<View> others) const;
  FerryEpilogue at(const Frame& frame, int64_t first = 0) const;

  // Applies it in one pass, if it changes anything. `y` may be `x`.
  void emit(CudaLowering& lowering, const View& x, const View& y) const;

 private:
  View scale_;
  View shift_;
  View residual_;
  FerryFunction activation_ = kCopy;
  int64_t channels_ = 1;
};

}  // namespace ferry::cuda
