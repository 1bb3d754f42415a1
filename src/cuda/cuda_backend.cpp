#include "cuda/cuda_backend.h"

#include <algorithm>

#include "cuda/rules.h"
#include "runtime/rule_table.h"

namespace ferry::cuda {
namespace {

using runtime::kAnyOperator;

constexpr runtime::RuleRow<Rule> kRules[] = {
    {"Gemm MatMul", &kProductRule},
    {"Conv", &kConvolutionRule},
    {"BatchNormalization", &kBatchNormRule},
    {kAnyOperator, &kPoolingRule},
    {kAnyOperator, &kElementwiseRule},
    {kAnyOperator, &kCastRule},
    {kAnyOperator, &kReductionRule},
    {"LogSoftmax Softmax", &kSoftmaxRule},
    {kAnyOperator, &kStandardizationRule},
    {kAnyOperator, &kViewRule},
    {kAnyOperator, &kStridedRule},
    {"Concat", &kConcatRule},
    {"Gather", &kGatherRule},
    {"Pad", &kPadRule},
    {kAnyOperator, &kResizeRule},
};

const Rule* rule_for(const ops::Call& call) { return runtime::find_rule(kRules, call); }

bool has_few_axes(const Shape& shape) { return shape.size() <= FERRY_MOST_AXES; }

}  // namespace

bool has_kernel_for(const ops::Call& call) {
  return rule_for(call) != nullptr && has_few_axes(ops::infer(call)[0].shape) &&
         std::all_of(call.inputs.begin(), call.inputs.end(),
                     [](const Tensor& input) { return has_few_axes(input.shape()); });
}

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
  Lowering lowering(segment.program, resources_);
  const auto channel_axis = [](const ops::Call& call) { return rule_for(call)->channel_axis; };
  for (const FusedOperation& fused : passes::fuse_operations(segment, channel_axis)) {
    lowering.begin(fused);
    const std::vector<ValueId> results = fused.results();
    if (std::any_of(results.begin(), results.end(),
                    [&](ValueId id) { return lowering.tensor(id).count() > 0; })) {
      in_layer(fused.operation.label, [&] { rule_for(fused.call)->lower(lowering, fused); });
    } else {
      for (const ValueId id : results)
        lowering.output(id, row_major(lowering.tensor(id).shape().size()));
    }
    for (const ValueId id : results) {
      if (segment.exports(id)) lowering.export_value(id);
    }
  }
  return lowering.finish();
}

}  // namespace ferry::cuda
