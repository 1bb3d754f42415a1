// A rule says which calls the CUDA back end has a kernel for, and how to lower them.
#pragma once

#include "cuda/lowering.h"

namespace ferry::cuda {

struct Rule {
  // Asked only of the operators that the table in cuda_backend.cpp lists for the rule. Null if the
  // rule takes all such calls.
  bool (*applies)(const ops::Call& call);
  // Called only if the fused operation has an output with elements.
  void (*lower)(Lowering& lowering, const FusedOperation& fused);
  // For a rule that fuses an epilogue: its output's channel axis, negative from the end.
  std::optional<int64_t> channel_axis = std::nullopt;
};

extern const Rule kProductRule;
extern const Rule kConvolutionRule;
extern const Rule kBatchNormRule;
extern const Rule kPoolingRule;
extern const Rule kElementwiseRule;
extern const Rule kCastRule;
extern const Rule kReductionRule;
extern const Rule kSoftmaxRule;
extern const Rule kStandardizationRule;
extern const Rule kViewRule;
extern const Rule kStridedRule;
extern const Rule kConcatRule;
extern const Rule kGatherRule;
extern const Rule kPadRule;
extern const Rule kResizeRule;

// The longest axis for which a rule makes a table on the host.
constexpr int64_t kLongestTable = 1 << 22;

}  // namespace ferry::cuda
