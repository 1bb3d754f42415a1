// A node whose inputs are all weights is run once, and its outputs become weights.
#include "ops/expansion.h"
#include "passes/folding.h"
#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

std::optional<Patch> fold_constants(const NodeSite& site) {
  const ops::Call& call = site.call;
  if (!call.constant_from(0) || !ops::operator_of(call.node).infer || !ops::is_foldable(call))
    return std::nullopt;
  // No data are involved yet, so a misfit is the file's fault.
  const std::optional<ops::Outputs> values = relabelled(ErrorKind::input, ErrorKind::format, [&] {
    return in_layer(call.node.label(), [&] {
      // A call that expands is not one for its operator's kernel.
      return ops::expand(call) ? std::nullopt : fold(call, ops::infer(call));
    });
  });
  if (!values) return std::nullopt;
  Patch patch;
  for (size_t i = 0; i < values->size(); ++i) {
    if (!call.node.outputs[i].empty()) patch.weights[call.node.outputs[i]] = (*values)[i];
  }
  return patch;
}

}  // namespace

extern const Rewrite kFoldConstants{"fold_constants",
                                    "Computed once a layer that does not depend on the data",
                                    kEveryOperator, fold_constants};

}  // namespace ferry::passes
