// A rule says which calls the CPU back end has a fast kernel for, and how to lower them.
#pragma once

#include "cpu/lowering.h"

namespace ferry::cpu {

struct Rule {
  // Asked only of the operators that the table in cpu_backend.cpp lists for the rule, and only if
  // no input is empty. Null if the rule takes all such calls.
  bool (*applies)(const ops::Call& call);
  void (*lower)(Lowering& lowering, const FusedOperation& fused);
  // For a rule that fuses an epilogue: its output's channel axis, negative from the end.
  std::optional<int64_t> channel_axis = std::nullopt;
};

extern const Rule kDenseRule;
extern const Rule kBatchedProductRule;
extern const Rule kConvolutionRule;
extern const Rule kTransposedConvolutionRule;
extern const Rule kResizeRule;
extern const Rule kRecurrentRule;
extern const Rule kDepthwiseRule;
extern const Rule kBatchNormRule;
extern const Rule kPoolingRule;
extern const Rule kSpatialReductionRule;
extern const Rule kActivationRule;
extern const Rule kArithmeticRule;
extern const Rule kSoftmaxRule;
extern const Rule kStandardizationRule;
extern const Rule kTrailingSumRule;
extern const Rule kViewRule;
extern const Rule kStridedRule;
extern const Rule kPadRule;
extern const Rule kComparisonRule;
extern const Rule kWhereRule;
extern const Rule kConcatRule;
extern const Rule kMovementRule;

}  // namespace ferry::cpu
