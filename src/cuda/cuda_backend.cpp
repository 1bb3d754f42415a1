#include "cuda/cuda_backend.h"

#include <algorithm>

#include "cuda/rules/rules.h"
#include "lowering/view_rules.h"

namespace ferry::cuda {
namespace {

using lowering::kAnyOperator;
using ViewRules = lowering::ViewRules<CudaLowering>;

struct RuleRow {
  std::string_view operators;
  const Rule* rule;
};

constexpr RuleRow kRules[] = {
    {"Gemm MatMul", &kProductRule},
    {"Conv", &kConvolutionRule},
    {"ConvTranspose ferry.ConvInputGradient", &kTransposedConvolutionRule},
    {"ferry.ConvWeightGradient", &kFilterGradientRule},
    {"BatchNormalization", &kBatchNormRule},
    {"BatchNormalization ferry.MomentNorm", &kLiveBatchNormRule},
    {"ferry.ChannelMoments", &kMomentsRule},
    {"ferry.MomentNormGradient", &kNormGradientRule},
    {"AveragePool MaxPool", &kPoolingRule},
    {"ferry.AveragePoolGradient ferry.MaxPoolGradient", &kPoolingGradientRule},
    {"GRU LSTM RNN", &kRecurrentRule},
    {"ferry.Recurrence ferry.RecurrenceGradient", &kSweepRule},
    {kAnyOperator, &kElementwiseRule},
    {kAnyOperator, &kCastRule},
    {kAnyOperator, &kReductionRule},
    {"LogSoftmax Softmax", &kSoftmaxRule},
    {kAnyOperator, &kStandardizationRule},
    {kAnyOperator, &ViewRules::kReshape},
    {kAnyOperator, &ViewRules::kStrided},
    {"Concat", &ViewRules::kConcat},
    {"Gather", &kGatherRule},
    {"GatherElements", &kGatherElementsRule},
    {"GatherND", &kGatherSlicesRule},
    {"Scatter ScatterElements", &kScatterElementsRule},
    {"ScatterND", &kScatterSlicesRule},
    {"ConstantOfShape", &kFillingRule},
    {"ferry.DropoutMask", &kDropoutMaskRule},
    {"Pad", &kPadRule},
    {kAnyOperator, &kResizeRule},
    {kAnyOperator, &kChainRule},
};

const RuleRow* rule_for(const ops::Call& call) { return lowering::find_row(kRules, call); }

bool has_few_axes(const Shape& shape) { return shape.size() <= FERRY_MOST_AXES; }

void lower_on_gpu(CudaLowering& lowering, const FusedOperation& fused) {
  if (!fused.group) {
    rule_for(fused.call)->rule->lower(lowering, fused);
  } else if (const auto* attention = std::get_if<passes::Attention>(&fused.group->kernel)) {
    emit_attention(lowering, *attention);
  } else if (const auto* norm = std::get_if<passes::Norm>(&fused.group->kernel)) {
    emit_norm(lowering, *norm);
  } else {
    emit_chain(lowering, std::get<passes::Chain>(fused.group->kernel));
  }
  if (fused.tail) emit_chain(lowering, fused.tail->chain);
}

}  // namespace

bool has_kernel_for(const ops::Call& call) {
  return rule_for(call) != nullptr && has_few_axes(ops::infer(call)[0].shape) &&
         std::all_of(call.inputs.begin(), call.inputs.end(),
                     [](const Tensor& input) { return has_few_axes(input.shape()); });
}

bool CudaBackend::holds(DType stored) const { return plugin_type(stored).has_value(); }

bool CudaBackend::supports(const ops::Call& call) const {
  const std::less<> before;
  return (takes_all_ || (!before(&call.node, first_) && before(&call.node, last_))) &&
         has_kernel_for(call);
}

// Copying values there and back only to rearrange them would cost more than it saves.
bool CudaBackend::is_worth(const passes::Segment& segment) const {
  const std::vector<passes::Operation>& operations = segment.program.operations;
  for (size_t i = segment.first; i < segment.last; ++i) {
    if (ops::operator_of(*operations[i].node).kind == ops::Kind::computes) return true;
  }
  return segment.last - segment.first == operations.size();
}

std::unique_ptr<runtime::Executable> CudaBackend::compile(const passes::Segment& segment) {
  auto executable = std::make_unique<CudaExecutable>(resources_);
  CudaLowering lowering(segment, *executable, resources_.weights, resources_.half);
  const auto channel_axis = [](const ops::Call& call) {
    return rule_for(call)->rule->channel_axis;
  };
  lowering.lower(passes::fuse_operations(segment, channel_axis, passes::Groups::run),
                 [&](const FusedOperation& fused) { lower_on_gpu(lowering, fused); });
  lowering.end_segment();
  return executable;
}

}  // namespace ferry::cuda
