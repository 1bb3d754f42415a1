#include "cpu/cpu_backend.h"

#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

const Rule* rule_for(const ops::Call& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.has(i) && call.inputs[i].count() == 0) return nullptr;
  }
  for (const Rule* rule :
       {&kDenseRule, &kBatchedProductRule, &kDepthwiseRule, &kConvolutionRule,
        &kTransposedConvolutionRule, &kResizeRule, &kRecurrentRule, &kBatchNormRule, &kPoolingRule,
        &kSpatialReductionRule, &kActivationRule, &kArithmeticRule, &kSoftmaxRule,
        &kStandardizationRule, &kTrailingSumRule, &kViewRule, &kTransposeRule, &kConcatRule,
        &kMovementRule}) {
    if (rule->applies(call)) return rule;
  }
  return nullptr;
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
  for (const Job& job : passes::find_jobs(segment, channel_axis)) {
    lowering.begin(job);
    rule_for(job.call)->lower(lowering, job);
    for (const ValueId id : job.results()) {
      if (segment.exports(id)) lowering.export_value(id);
    }
  }
  return lowering.finish();
}

}  // namespace ferry::cpu
