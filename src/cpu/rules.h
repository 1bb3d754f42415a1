// The rules of the CPU back end. The table in cpu_backend.cpp lists them. None is asked about a
// call that has an empty input.
#pragma once

#include "cpu/cpu_lowering.h"
#include "lowering/rule_table.h"

namespace ferry::cpu {

using Rule = lowering::Rule<CpuLowering>;

extern const Rule kDenseRule;
extern const Rule kBatchedProductRule;
extern const Rule kConvolutionRule;
extern const Rule kTransposedConvolutionRule;
extern const Rule kResizeRule;
extern const Rule kRecurrentRule;
extern const Rule kSweepRule;
extern const Rule kForestRule;
extern const Rule kDepthwiseRule;
extern const Rule kBatchNormRule;
extern const Rule kPoolingRule;
extern const Rule kLocalResponseRule;
extern const Rule kElementwiseRule;
extern const Rule kSoftmaxRule;
extern const Rule kStandardizationRule;
extern const Rule kReductionRule;
extern const Rule kRowNormRule;
extern const Rule kPadRule;
extern const Rule kCastRule;
extern const Rule kSmallIntegerRule;
extern const Rule kMovementRule;
extern const Rule kOwnKernelRule;
extern const Rule kScatteredSumRule;
extern const Rule kDropoutMaskRule;
extern const Rule kIntegerDenseRule;
extern const Rule kIntegerConvolutionRule;
extern const Rule kExactProductRule;
extern const Rule kCodedTableRule;
extern const Rule kQuantizeRule;
extern const Rule kDequantizeRule;
extern const Rule kDynamicQuantizeRule;
extern const Rule kDynamicRoundingRule;
extern const Rule kBytePoolingRule;

}  // namespace ferry::cpu
