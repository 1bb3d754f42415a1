#include "cpu/cpu_backend.h"

#include <algorithm>

#include "cpu/chain.h"
#include "cpu/groups.h"
#include "cpu/rules.h"
#include "cpu/subnormals.h"
#include "cpu/training/rules.h"
#include "lowering/view_rules.h"

namespace ferry::cpu {
namespace {

using lowering::kAnyOperator;
using ViewRules = lowering::ViewRules<CpuLowering>;

// Subnormal numbers slow some rules down: decayed weights hold many, and softmax makes its own.
// Those rules flush them to zero, except where that would show.
enum class Subnormals { keep, flush };

struct RuleRow {
  std::string_view operators;
  const Rule* rule;
  Subnormals subnormals = Subnormals::keep;
};

constexpr RuleRow kRules[] = {
    {"Gemm MatMul ferry.CodedGemm ferry.CodedMatMul", &kDenseRule, Subnormals::flush},
    {"MatMul", &kBatchedProductRule, Subnormals::flush},
    {"Conv", &kDepthwiseRule, Subnormals::flush},
    {"Conv ferry.CodedConv", &kConvolutionRule, Subnormals::flush},
    {"ConvTranspose ferry.ConvInputGradient", &kDepthwiseSpreadRule, Subnormals::flush},
    {"ConvTranspose", &kTransposedConvolutionRule, Subnormals::flush},
    {"ferry.ConvInputGradient", &kInputGradientRule, Subnormals::flush},
    {"ferry.ConvWeightGradient", &kDepthwiseFilterGradientRule, Subnormals::flush},
    {"ferry.ConvWeightGradient", &kFilterGradientRule, Subnormals::flush},
    {"ferry.AveragePoolGradient ferry.MaxPoolGradient", &kPoolingGradientRule},
    {"ferry.ChannelMoments", &kMomentsRule},
    {"ferry.MomentNormGradient", &kNormGradientRule, Subnormals::flush},
    {kAnyOperator, &kResizeRule},
    {"GRU LSTM RNN", &kRecurrentRule, Subnormals::flush},
    {"ferry.Recurrence ferry.RecurrenceGradient", &kSweepRule, Subnormals::flush},
    {kAnyOperator, &kForestRule},
    {"BatchNormalization", &kBatchNormRule, Subnormals::flush},
    {"BatchNormalization ferry.MomentNorm", &kLiveBatchNormRule, Subnormals::flush},
    {"AveragePool MaxPool", &kPoolingRule},
    {"LRN", &kLocalResponseRule},
    {"LogSoftmax Softmax", &kSoftmaxRule, Subnormals::flush},
    {kAnyOperator, &kStandardizationRule},
    {kAnyOperator, &kReductionRule},
    {"ai.onnx.ml.Normalizer", &kRowNormRule},
    {kAnyOperator, &ViewRules::kReshape},
    {kAnyOperator, &ViewRules::kStrided},
    {"Pad", &kPadRule},
    {"Cast CastLike", &kCastRule},
    {kAnyOperator, &kElementwiseRule},
    {"Concat", &ViewRules::kConcat},
    {kAnyOperator, &kMovementRule},
    {"ScatterElements ScatterND", &kScatteredSumRule},
    {"ferry.DropoutMask", &kDropoutMaskRule},
    {"ferry.DynamicGemm ferry.DynamicMatMul ferry.IntegerGemm ferry.IntegerMatMul",
     &kIntegerDenseRule, Subnormals::flush},
    {"ferry.DynamicConv ferry.IntegerConv", &kIntegerConvolutionRule, Subnormals::flush},
    {"ferry.ExactConv ferry.ExactMatMul", &kExactProductRule},
    {"ferry.CodedGather", &kCodedTableRule},
    {"QuantizeLinear com.microsoft.QuantizeLinear", &kQuantizeRule},
    {"DequantizeLinear com.microsoft.DequantizeLinear", &kDequantizeRule},
    {"DynamicQuantizeLinear", &kDynamicQuantizeRule},
    {"ferry.RoundDynamically", &kDynamicRoundingRule},
    {"MaxPool", &kBytePoolingRule},
    {"QuantizeLinear com.microsoft.QuantizeLinear DequantizeLinear com.microsoft.DequantizeLinear "
     "ferry.CodedGather",
     &kOwnKernelRule},
    {kAnyOperator, &kSmallIntegerRule},
};

const RuleRow* rule_for(const ops::Call& call) {
  // A reshape reads only its first input. The shape of a single number is an empty list.
  const size_t read = lowering::is_reshape(call) ? 1 : call.inputs.size();
  for (size_t i = 0; i < read; ++i) {
    if (call.has(i) && call.inputs[i].count() == 0) return nullptr;
  }
  return lowering::find_row(kRules, call);
}

// Moves a tanh or sigmoid to after the max pooling that follows it, where it has fewer values to
// work on. The answer is the same, since both functions only rise.
void activate_after_pooling(const passes::Segment& segment,
                            std::vector<FusedOperation>& operations) {
  using Kind = passes::Activation::Kind;
  for (size_t i = 0; i + 1 < operations.size(); ++i) {
    passes::Epilogue& epilogue = operations[i].epilogue;
    FusedOperation& pool = operations[i + 1];
    if ((epilogue.activation.kind != Kind::tanh && epilogue.activation.kind != Kind::sigmoid) ||
        !ops::is_one_of(pool.call.node, "MaxPool") || pool.operation.inputs[0] != epilogue.output ||
        segment.program.values[epilogue.output].readers.size() > 1 ||
        segment.exports(epilogue.output))
      continue;
    // A window that lay wholly in padding would no longer give minus infinity.
    const std::vector<ops::WindowAxis> axes = ops::window_of(pool.call).axes;
    const auto is_padded = [](const ops::WindowAxis& axis) {
      return axis.pad_before + axis.pad_after > 0;
    };
    if (std::none_of(axes.begin(), axes.end(), is_padded))
      std::swap(epilogue.activation, pool.epilogue.activation);
  }
}

void lower_fused(CpuLowering& lowering, const FusedOperation& fused, bool may_flush) {
  if (!fused.group) {
    const RuleRow& row = *rule_for(fused.call);
    lowering.flush_subnormals(may_flush && row.subnormals == Subnormals::flush);
    row.rule->lower(lowering, fused);
  } else if (const auto* attention = std::get_if<passes::Attention>(&fused.group->kernel)) {
    lowering.flush_subnormals(may_flush);
    emit_attention(lowering, *attention);
  } else if (const auto* norm = std::get_if<passes::Norm>(&fused.group->kernel)) {
    lowering.flush_subnormals(false);
    emit_norm(lowering, fused, *norm);
  } else {
    emit_chain(lowering, std::get<passes::Chain>(fused.group->kernel));
  }
  if (fused.tail && !lowering.is_defined(fused.tail->chain.outputs[0].value))
    emit_chain(lowering, fused.tail->chain);
}

}  // namespace

bool CpuBackend::supports(const ops::Call& call) const { return rule_for(call) != nullptr; }

std::unique_ptr<runtime::Executable> CpuBackend::compile(const passes::Segment& segment) {
  return compile_for(segment, pool_);
}

std::unique_ptr<runtime::Executable> CpuBackend::compile_for_one_thread(
    const passes::Segment& segment) {
  return compile_for(segment, caller_alone_);
}

std::unique_ptr<runtime::Executable> CpuBackend::compile_for(const passes::Segment& segment,
                                                             ThreadPool& runners) {
  const auto channel_axis = [](const ops::Call& call) {
    return rule_for(call)->rule->channel_axis;
  };
  std::vector<FusedOperation> operations =
      passes::fuse_operations(segment, channel_axis, passes::Groups::run);
  activate_after_pooling(segment, operations);
  const SubnormalUses subnormals(segment.program);
  auto executable = std::make_unique<CpuExecutable>(kernels_, runners);
  CpuLowering lowering(segment, *executable, cache_, pool_, packing_, rounding_);
  lowering.lower(operations, [&](const FusedOperation& fused) {
    lower_fused(lowering, fused, !subnormals.show_in(fused));
    lowering.end_rule();
  });
  executable->lay_out();
  return executable;
}

}  // namespace ferry::cpu
