#include "passes/fused_operations.h"

#include <algorithm>
#include <map>

#include "ops/standardization.h"
#include "passes/rewrite_table.h"
#include "passes/rewriter.h"

namespace ferry::passes {
namespace {

// The last comes first, as the one that stands for them all.
std::vector<ValueId> outputs_of(const Chain& chain) {
  std::vector<ValueId> values;
  for (auto output = chain.outputs.rbegin(); output != chain.outputs.rend(); ++output)
    values.push_back(output->value);
  return values;
}

// Each fused operation runs in the place of the last that it has taken, since an operand such as a
// residual may not have been computed before then.
class SegmentFuser {
 public:
  explicit SegmentFuser(const Segment& segment)
      : segment_(segment), program_(segment.program), taken_(segment.last - segment.first, false) {}

  void find_groups() {
    for (size_t i = segment_.first; i < segment_.last; ++i) {
      for (const ValueId id : program_.operations[i].outputs) makers_[id] = i;
    }
    const Rewrites rewrites = rewrites_for(RewriteStage::group);
    for (size_t i = segment_.first; i < segment_.last; ++i) {
      if (is_taken(i)) continue;
      if (auto found = find_group(site(i), rewrites)) add_group(std::move(*found));
    }
  }

  void grow_epilogues(ChannelAxis channel_axis) {
    const Rewrites rewrites = rewrites_for(RewriteStage::fuse);
    for (size_t i = segment_.first; i < segment_.last; ++i) {
      if (is_taken(i)) continue;
      FusedOperation fused = alone(i);
      const std::optional<int64_t> axis = channel_axis(fused.call);
      if (!axis && !ops::is_plain_standardization(fused.call)) continue;
      if (axis) {
        const int64_t rank = program_.tensor(fused.epilogue.output).rank();
        fused.epilogue =
            grow_epilogue(segment_, i, ops::resolve_axis(*axis, rank), taken_, rewrites);
      }
      taken_[i - segment_.first] = true;
      const std::vector<size_t> absorbed = fused.epilogue.absorbed;
      const size_t place = absorbed.empty() ? i : absorbed.back();
      takes_tail_[fused.epilogue.output] = place;
      take(by_place_.emplace(place, std::move(fused)).first->second, absorbed);
    }
  }

  void find_chains() {
    const Rewrites rewrites = rewrites_for(RewriteStage::chain);
    for (size_t i = segment_.last; i-- > segment_.first;) {
      if (is_taken(i)) continue;
      std::optional<FoundGroup> found = find_group(site(i), rewrites);
      if (found && !add_as_tail(*found) && found->group.operations.size() > 1)
        add_group(std::move(*found));
    }
  }

  std::vector<FusedOperation> finish() {
    std::vector<FusedOperation> operations;
    for (size_t i = segment_.first; i < segment_.last; ++i) {
      if (!is_taken(i)) operations.push_back(alone(i));
      if (const auto found = by_place_.find(i); found != by_place_.end())
        operations.push_back(std::move(found->second));
    }
    return operations;
  }

 private:
  bool is_taken(size_t i) const { return taken_[i - segment_.first]; }

  GroupSite site(size_t i) const {
    return {program_.call(program_.operations[i]), i, segment_, makers_, taken_};
  }

  FusedOperation alone(size_t i) const {
    const Operation& operation = program_.operations[i];
    FusedOperation fused{operation, program_.call(operation), {}, {operation.node}};
    fused.epilogue.output = operation.outputs[0];
    return fused;
  }

  void take(FusedOperation& fused, const std::vector<size_t>& operations) {
    for (const size_t index : operations) {
      taken_[index - segment_.first] = true;
      fused.nodes.push_back(program_.operations[index].node);
    }
  }

  void add_group(FoundGroup found) {
    const std::vector<size_t> operations = found.group.operations;
    FusedOperation fused = alone(operations[0]);
    fused.nodes.clear();
    take(fused, operations);
    fused.epilogue.output = program_.operations[operations.back()].outputs[0];
    fused.epilogue.rewrites = {found.rewrite};
    if (std::holds_alternative<Norm>(found.group.kernel))
      takes_tail_[fused.epilogue.output] = operations.back();
    fused.group = std::make_shared<Group>(std::move(found.group));
    by_place_.emplace(operations.back(), std::move(fused));
  }

  // The chain joins the last of the kernels that feed it and can wait for its other operands.
  bool add_as_tail(FoundGroup& found) {
    const std::vector<size_t>& operations = found.group.operations;
    Chain& chain = std::get<Chain>(found.group.kernel);
    std::optional<size_t> place;
    for (const ValueId id : chain.inputs) {
      const auto kernel = takes_tail_.find(id);
      if (kernel != takes_tail_.end() && program_.tensor(id).shape() == chain.shape &&
          program_.stored_type(id) == DType::f32 &&
          can_wait(program_, id, operations, operations.back()))
        place = std::max(place.value_or(0), kernel->second);
    }
    if (!place) return false;
    auto entry = by_place_.extract(*place);
    entry.key() = operations.back();
    FusedOperation& fused = by_place_.insert(std::move(entry)).position->second;
    takes_tail_.erase(fused.epilogue.output);
    take(fused, operations);
    fused.epilogue.rewrites.push_back(found.rewrite);
    fused.tail = std::make_shared<TailChain>(
        TailChain{std::move(chain), is_needed_beyond(program_, fused.epilogue.output, operations)});
    return true;
  }

  const Segment& segment_;
  const Program& program_;
  std::vector<bool> taken_;  // counted from the segment's first
  std::unordered_map<ValueId, size_t> makers_;
  std::unordered_map<ValueId, size_t> takes_tail_;  // from a kernel's result to its place
  std::map<size_t, FusedOperation> by_place_;
};

}  // namespace

std::vector<ValueId> FusedOperation::results() const {
  if (tail) {
    std::vector<ValueId> values = outputs_of(tail->chain);
    if (tail->keeps_input) values.push_back(epilogue.output);
    return values;
  }
  if (const Chain* chain = group ? std::get_if<Chain>(&group->kernel) : nullptr)
    return outputs_of(*chain);
  return nodes.size() == 1 ? operation.outputs : std::vector{epilogue.output};
}

std::vector<double> FusedOperation::bias(double factor) const {
  std::vector<double> sums = epilogue.affine.shift;
  if (!call.has(2) || factor == 0) return sums;
  const std::vector<double> own = call.inputs[2].to_reals();
  for (size_t i = 0; i < sums.size(); ++i)
    sums[i] += factor * own[i % own.size()] * epilogue.affine.scale[i];
  return sums;
}

std::vector<FusedOperation> fuse_operations(const Segment& segment, ChannelAxis channel_axis,
                                            Groups groups) {
  SegmentFuser fuser(segment);
  if (groups == Groups::run) fuser.find_groups();
  if (channel_axis != nullptr) fuser.grow_epilogues(channel_axis);
  if (groups == Groups::run) fuser.find_chains();
  return fuser.finish();
}

}  // namespace ferry::passes
