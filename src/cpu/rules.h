// A rule says which calls the CPU back end has a fast kernel for, and how to lower them.
#pragma once

#include "cpu/lowering.h"

namespace ferry::cpu {

struct Rule {
  // No input of the call is empty.
  bool (*applies)(const ops::Call& call);
  void (*lower)(Lowering& lowering, const Job& job);
  // For a rule that fuses an epilogue: its output's channel axis, negative from the end.
  std::optional<int64_t> channel_axis = std::nullopt;
};

extern const Rule kDenseRule;
extern const Rule kConvolutionRule;
extern const Rule kDepthwiseRule;
extern const Rule kBatchNormRule;
extern const Rule kPoolingRule;
extern const Rule kSpatialReductionRule;
extern const Rule kActivationRule;
extern const Rule kArithmeticRule;
extern const Rule kSoftmaxRule;
extern const Rule kViewRule;
extern const Rule kMovementRule;

// Whether the call has the operator, and every input after the first is a constant.
bool has_constant_weights(const ops::Call& call, std::string_view op);

// The call's third input as a bias, multiplied by `factor`, and then put through `affine`.
std::vector<double> fused_bias(const ops::Call& call, double factor,
                               const ops::ChannelAffine& affine);

// A window of one or two axes, as height and width.
std::pair<ops::WindowAxis, ops::WindowAxis> planar_window(const ops::Call& call);

}  // namespace ferry::cpu
