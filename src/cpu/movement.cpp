// Views cost nothing. Operators that only move elements run their own kernels on the buffers.
#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

void lower_view(Lowering& lowering, const Job& job) {
  lowering.alias(job.epilogue.output, job.operation.inputs[0]);
}

bool is_movement(const ops::Call& call) {
  return ops::operator_of(call.node).kind == ops::Kind::moves;
}

Tensor view_of(const Tensor& declared, const char* data) {
  return Tensor::view(storage_type(declared.dtype(), Precision::float32), declared.shape(), data);
}

void lower_movement(Lowering& lowering, const Job& job) {
  std::vector<BufferId> inputs;
  for (const ValueId id : job.operation.inputs) inputs.push_back(lowering.read(id, Layout::plain));
  std::vector<std::pair<Tensor, BufferId>> outputs;
  for (const ValueId id : job.operation.outputs)
    outputs.emplace_back(lowering.tensor(id), lowering.write(id, Layout::plain));
  lowering.emit([inputs, outputs, declared = job.call](const Frame& frame) {
    ops::Call call = declared;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (call.has(i)) call.inputs[i] = view_of(call.inputs[i], frame.at<char>(inputs[i]));
    }
    ops::Outputs results;
    for (const auto& [type, buffer] : outputs)
      results.push_back(view_of(type, frame.at<char>(buffer)));
    ops::evaluate(call, {}, results);
  });
}

}  // namespace

const Rule kViewRule{
    [](const ops::Call& call) { return ops::operator_of(call.node).kind == ops::Kind::views; },
    lower_view};
const Rule kMovementRule{is_movement, lower_movement};

}  // namespace ferry::cpu
