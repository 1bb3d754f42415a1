#include "cpu/cpu_backend.h"

#include <algorithm>

#include "cpu/rules.h"
#include "cpu/subnormals.h"
#include "runtime/rule_table.h"

namespace ferry::cpu {
namespace {

using runtime::kAnyOperator;

constexpr runtime::RuleRow<Rule> kRules[] = {
    {"Gemm MatMul", &kDenseRule},
    {"MatMul", &kBatchedProductRule},
    {"Conv", &kDepthwiseRule},
    {"Conv", &kConvolutionRule},
    {"ConvTranspose", &kTransposedConvolutionRule},
    {kAnyOperator, &kResizeRule},
    {"GRU LSTM RNN", &kRecurrentRule},
    {"BatchNormalization", &kBatchNormRule},
    {kAnyOperator, &kPoolingRule},
    {"GlobalAveragePool GlobalMaxPool ReduceMax ReduceMean", &kSpatialReductionRule},
    {kAnyOperator, &kActivationRule},
    {kAnyOperator, &kArithmeticRule},
    {"LogSoftmax Softmax", &kSoftmaxRule},
    {kAnyOperator, &kStandardizationRule},
    {"ReduceMean ReduceSum", &kTrailingSumRule},
    {kAnyOperator, &kViewRule},
    {kAnyOperator, &kStridedRule},
    {"Pad", &kPadRule},
    {kAnyOperator, &kComparisonRule},
    {"Where", &kWhereRule},
    {"Concat", &kConcatRule},
    {kAnyOperator, &kMovementRule},
};

const Rule* rule_for(const ops::Call& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.has(i) && call.inputs[i].count() == 0) return nullptr;
  }
  return runtime::find_rule(kRules, call);
}

// Decayed weights hold many subnormal numbers, and softmax makes its own.
bool is_slowed_by_subnormals(const Rule* rule) {
  constexpr const Rule* kSlowed[] = {&kDenseRule,
                                     &kBatchedProductRule,
                                     &kDepthwiseRule,
                                     &kConvolutionRule,
                                     &kTransposedConvolutionRule,
                                     &kRecurrentRule,
                                     &kBatchNormRule,
                                     &kSoftmaxRule};
  return std::count(std::begin(kSlowed), std::end(kSlowed), rule) > 0;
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

}  // namespace

bool CpuBackend::supports(const ops::Call& call) const { return rule_for(call) != nullptr; }

std::unique_ptr<runtime::Executable> CpuBackend::compile(const passes::Segment& segment) {
  return schedule(segment, pool_);
}

std::unique_ptr<runtime::Executable> CpuBackend::compile_for_one_thread(
    const passes::Segment& segment) {
  return schedule(segment, caller_alone_);
}

std::unique_ptr<Schedule> CpuBackend::schedule(const passes::Segment& segment,
                                               ThreadPool& runners) {
  Lowering lowering(segment, std::make_unique<Schedule>(kernels_, runners, pool_), cache_,
                    may_grow_weights_);
  const auto channel_axis = [](const ops::Call& call) { return rule_for(call)->channel_axis; };
  std::vector<FusedOperation> operations = passes::fuse_operations(segment, channel_axis);
  activate_after_pooling(segment, operations);
  const SubnormalUses subnormals(segment.program);
  for (const FusedOperation& fused : operations) {
    const Rule* rule = rule_for(fused.call);
    lowering.begin(fused, is_slowed_by_subnormals(rule) && !subnormals.show_in(fused));
    in_layer(fused.operation.label, [&] { rule->lower(lowering, fused); });
    for (const ValueId id : fused.results()) {
      if (segment.exports(id)) lowering.export_value(id);
    }
  }
  return lowering.finish();
}

}  // namespace ferry::cpu
