// An element-wise operation takes in those that lead to it, so that all run in one pass.
#include <algorithm>
#include <set>

#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

// The chain runs in the place of its last operation, so nothing else may read a result before then.
bool can_join_chain(const GroupSite& site, size_t candidate, const std::vector<size_t>& members) {
  const ops::Call call = site.call_at(candidate);
  const ValueId result = site.operation(candidate).outputs[0];
  if (site.shape(result) != site.shape(site.operation(site.index).outputs[0]) ||
      !is_chainable(call) || !can_wait(site.program(), result, members, site.index))
    return false;
  // On its own, an identity costs nothing.
  return !ops::is_identity(call) || !is_needed_beyond(site.program(), result, members);
}

std::optional<Group> fuse_chain(const GroupSite& site) {
  if (!is_chainable(site.call)) return std::nullopt;
  std::vector<size_t> members;
  size_t operands = 0;
  // From the last to the first, so that each candidate's readers have been decided.
  std::set<size_t, std::greater<>> candidates{site.index};
  while (!candidates.empty() && members.size() < kMostChainOperations) {
    const size_t candidate = candidates.extract(candidates.begin()).value();
    const std::vector<ValueId>& inputs = site.operation(candidate).inputs;
    if (operands + inputs.size() > kMostChainOperands ||
        (candidate != site.index && !can_join_chain(site, candidate, members)))
      continue;
    members.push_back(candidate);
    operands += inputs.size();
    for (const ValueId id : inputs) {
      if (const std::optional<size_t> maker = site.maker(id)) candidates.insert(*maker);
    }
  }
  std::reverse(members.begin(), members.end());
  Chain chain = chain_of(site.program(), members);
  if (!chain.computes()) return std::nullopt;
  return Group{std::move(members), std::move(chain)};
}

}  // namespace

extern const Rewrite kFuseChain{"fuse_chain", "Merged element-wise layers into one pass",
                                kEveryOperator, fuse_chain};

}  // namespace ferry::passes
