// The rules of the CUDA back end. The table in cuda_backend.cpp lists them.
#pragma once

#include "cuda/cuda_lowering.h"
#include "lowering/rule_table.h"
#include "passes/group.h"

namespace ferry::cuda {

using Rule = lowering::Rule<CudaLowering>;

extern const Rule kProductRule;
extern const Rule kConvolutionRule;
extern const Rule kTransposedConvolutionRule;
extern const Rule kFilterGradientRule;
extern const Rule kBatchNormRule;
extern const Rule kLiveBatchNormRule;
extern const Rule kMomentsRule;
extern const Rule kNormGradientRule;
extern const Rule kPoolingRule;
extern const Rule kPoolingGradientRule;
extern const Rule kRecurrentRule;
extern const Rule kSweepRule;
extern const Rule kElementwiseRule;
extern const Rule kCastRule;
extern const Rule kChainRule;
extern const Rule kFillingRule;
extern const Rule kReductionRule;
extern const Rule kSoftmaxRule;
extern const Rule kStandardizationRule;
extern const Rule kGatherRule;
extern const Rule kGatherElementsRule;
extern const Rule kGatherSlicesRule;
extern const Rule kScatterElementsRule;
extern const Rule kScatterSlicesRule;
extern const Rule kDropoutMaskRule;
extern const Rule kPadRule;
extern const Rule kResizeRule;

// An input, dense and row-major. Nothing if it is left out.
inline View plain_input(CudaLowering& lowering, const FusedOperation& fused, size_t input) {
  if (!fused.call.has(input)) return {};
  return lowering.dense(fused.operation.inputs[input], row_major(fused.call.shape(input).size()));
}

// For the groups of operations that rewrites have found.
void emit_chain(CudaLowering& lowering, const passes::Chain& chain);
void emit_norm(CudaLowering& lowering, const passes::Norm& norm);
void emit_attention(CudaLowering& lowering, const passes::Attention& attention);

// The longest axis for which a rule makes a table on the host.
constexpr int64_t kLongestTable = 1 << 22;

}  // namespace ferry::cuda
