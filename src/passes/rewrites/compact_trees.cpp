// A forest's long lists become tensors, which the model file holds in a fraction of the memory, and
// which are not copied with the graph. An export turns them back.
#include "ops/classical/tree_lists.h"
#include "passes/rewrite.h"

namespace ferry::passes {
namespace {

std::optional<Patch> compact_trees(const NodeSite& site) {
  const Node& node = site.call.node;
  std::optional<Node> compact =
      in_layer(node.label(), [&] { return ops::classical::with_compact_lists(node); });
  if (!compact) return std::nullopt;
  return Patch{{std::move(*compact)}};
}

}  // namespace

extern const Rewrite kCompactTrees{
    "compact_trees", "Stored the nodes of decision trees compactly",
    "ai.onnx.ml.TreeEnsemble ai.onnx.ml.TreeEnsembleClassifier ai.onnx.ml.TreeEnsembleRegressor",
    compact_trees};

}  // namespace ferry::passes
