// A node loses its last outputs if nothing needs them. Fast kernels give only a main result, such
// as a pooling's values without their indices.
#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

std::optional<Patch> trim_outputs(const NodeSite& site) {
  const Node& node = site.call.node;
  if (site.uses.is_needed(node.outputs.back()) || !site.uses.is_needed(node) ||
      ops::operator_of(node).counts_outputs)
    return std::nullopt;
  Node trimmed = node;
  while (!site.uses.is_needed(trimmed.outputs.back())) trimmed.outputs.pop_back();
  return Patch{{std::move(trimmed)}};
}

}  // namespace

extern const Rewrite kTrimOutputs{"trim_outputs", "Left out a layer's results that nothing needs",
                                  kEveryOperator, trim_outputs};

}  // namespace ferry::passes
