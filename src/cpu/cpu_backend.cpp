#include "cpu/cpu_backend.h"

#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

const Rule* rule_for(const ops::Call& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.has(i) && call.inputs[i].count() == 0) return nullptr;
  }
  for (const Rule* rule : {&kDenseRule, &kDepthwiseRule, &kConvolutionRule, &kBatchNormRule,
                           &kPoolingRule, &kSpatialReductionRule, &kActivationRule,
                           &kArithmeticRule, &kSoftmaxRule, &kViewRule, &kMovementRule}) {
    if (rule->applies(call)) return rule;
  }
  return nullptr;
}

}  // namespace

bool CpuBackend::supports(const ops::Call& call) const { return rule_for(call) != nullptr; }

std::unique_ptr<runtime::Executable> CpuBackend::compile(const passes::Segment& segment) {
  const passes::Program& program = segment.program;
  Lowering lowering(segment, kernels_, pool_, cache_);
  // A job is lowered in the place of its last operation, by when any residual has been computed.
  std::map<size_t, std::pair<const Rule*, Job>> due;
  std::vector<bool> absorbed(segment.last - segment.first, false);
  for (size_t i = segment.first; i < segment.last; ++i) {
    if (!absorbed[i - segment.first]) {
      Job job{program.operations[i], program.call(program.operations[i]), {}};
      const Rule* rule = rule_for(job.call);
      job.epilogue.output = job.operation.outputs[0];
      if (rule->channel_axis) {
        const size_t axis =
            ops::resolve_axis(*rule->channel_axis, program.tensor(job.epilogue.output).rank());
        job.epilogue = passes::match_epilogue(segment, i, axis, absorbed);
      }
      for (const size_t index : job.epilogue.absorbed) absorbed[index - segment.first] = true;
      const size_t place = job.epilogue.absorbed.empty() ? i : job.epilogue.absorbed.back();
      due.emplace(place, std::pair{rule, std::move(job)});
    }
    const auto entry = due.extract(i);
    if (entry.empty()) continue;
    const auto& [rule, job] = entry.mapped();
    lowering.begin(job.operation.label);
    rule->lower(lowering, job);
    for (const ValueId id : program.operations[i].outputs) {
      if (segment.exports(id)) lowering.export_value(id);
    }
  }
  return lowering.finish();
}

}  // namespace ferry::cpu
