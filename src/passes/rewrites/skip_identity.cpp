// Where a node only passes its input on, its readers take that input instead.
#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

std::optional<Patch> skip_identity(const NodeSite& site) {
  const Node& node = site.call.node;
  const auto changes_nothing = ops::operator_of(node).changes_nothing;
  if (changes_nothing == nullptr || !changes_nothing(site.call) ||
      site.uses.is_captured(node.outputs[0]))
    return std::nullopt;
  Patch patch;
  patch.aliases[node.outputs[0]] = node.inputs[0];
  return patch;
}

}  // namespace

extern const Rewrite kSkipIdentity{"skip_identity",
                                   "Removed a layer that changes nothing, such as dropout",
                                   kEveryOperator, skip_identity};

}  // namespace ferry::passes
