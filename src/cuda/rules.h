// The rules of the CUDA back end. The table in cuda_backend.cpp lists them.
#pragma once

#include "cuda/cuda_lowering.h"
#include "lowering/rule_table.h"

namespace ferry::cuda {

using Rule = lowering::Rule<CudaLowering>;

extern const Rule kProductRule;
extern const Rule kConvolutionRule;
extern const Rule kBatchNormRule;
extern const Rule kPoolingRule;
extern const Rule kElementwiseRule;
extern const Rule kCastRule;
extern const Rule kReductionRule;
extern const Rule kSoftmaxRule;
extern const Rule kStandardizationRule;
extern const Rule kGatherRule;
extern const Rule kPadRule;
extern const Rule kResizeRule;

// The longest axis for which a rule makes a table on the host.
constexpr int64_t kLongestTable = 1 << 22;

}  // namespace ferry::cuda
