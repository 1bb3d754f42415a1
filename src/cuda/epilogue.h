// The scale, shift, residual and activation that follow a product or a convolution.
#pragma once

#include "cuda/cuda_lowering.h"

namespace ferry::cuda {

FerryFunction function_of(const passes::Activation& activation);

class Epilogue {
 public:
  // `order` is that of the fused operation's output, and has its channels innermost.
  Epilogue(CudaLowering& lowering, const FusedOperation& fused, const ops::ChannelAffine& affine,
           const Order& order);

  // For a kernel that applies the epilogue itself.
  std::vector<View> views() const { return {scale_, shift_, residual_}; }
  FerryEpilogue at(const Frame& frame) const;

  // Applies it in one pass, if it changes anything. `y` may be `x`.
  void emit(CudaLowering& lowering, const View& x, const View& y) const;

 private:
  View scale_;
  View shift_;
  View residual_;
  FerryFunction activation_;
  bool is_identity_;
};

}  // namespace ferry::cuda
