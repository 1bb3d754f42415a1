#include "passes/fused_operations.h"

#include <map>

#include "passes/rewrite_table.h"
#include "passes/rewriter.h"

namespace ferry::passes {

std::vector<ValueId> FusedOperation::results() const {
  return epilogue.absorbed.empty() ? operation.outputs : std::vector{epilogue.output};
}

std::vector<double> FusedOperation::bias(double factor) const {
  std::vector<double> sums = epilogue.affine.shift;
  if (!call.has(2) || factor == 0) return sums;
  const std::vector<double> own = call.inputs[2].to_reals();
  for (size_t i = 0; i < sums.size(); ++i)
    sums[i] += factor * own[i % own.size()] * epilogue.affine.scale[i];
  return sums;
}

std::vector<FusedOperation> fuse_operations(const Segment& segment, ChannelAxis channel_axis) {
  const Program& program = segment.program;
  const Rewrites rewrites = rewrites_for(RewriteStage::fuse);
  // Each runs in the place of the last operation that it absorbed, since a residual may not have
  // been computed before then.
  std::map<size_t, FusedOperation> by_place;
  std::vector<bool> absorbed(segment.last - segment.first, false);
  for (size_t i = segment.first; i < segment.last; ++i) {
    if (absorbed[i - segment.first]) continue;
    const Operation& operation = program.operations[i];
    FusedOperation fused{operation, program.call(operation), {}, {operation.node}};
    fused.epilogue.output = operation.outputs[0];
    if (const auto axis = channel_axis != nullptr ? channel_axis(fused.call) : std::nullopt) {
      const int64_t rank = program.tensor(fused.epilogue.output).rank();
      fused.epilogue =
          grow_epilogue(segment, i, ops::resolve_axis(*axis, rank), absorbed, rewrites);
    }
    for (const size_t index : fused.epilogue.absorbed) {
      absorbed[index - segment.first] = true;
      fused.nodes.push_back(program.operations[index].node);
    }
    const size_t place = fused.epilogue.absorbed.empty() ? i : fused.epilogue.absorbed.back();
    by_place.emplace(place, std::move(fused));
  }
  std::vector<FusedOperation> operations;
  operations.reserve(by_place.size());
  for (auto& entry : by_place) operations.push_back(std::move(entry.second));
  return operations;
}

}  // namespace ferry::passes
