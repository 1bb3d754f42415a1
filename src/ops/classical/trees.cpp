// Ensembles of decision trees.
#include <algorithm>

#include "core/limits.h"
#include "core/progress.h"
#include "ops/classical/forest.h"
#include "ops/digest.h"

namespace ferry::ops::classical {
namespace {

constexpr const char* kLinkedForest = "ai.onnx.ml.TreeEnsemble";

bool says_yes(const Forest& forest, const Split& split, double x) {
  if (std::isnan(x)) return split.missing_is_yes || split.test == Test::unequal;
  switch (split.test) {
    case Test::at_most: return x <= split.threshold;
    case Test::below: return x < split.threshold;
    case Test::at_least: return x >= split.threshold;
    case Test::above: return x > split.threshold;
    case Test::equal: return x == split.threshold;
    case Test::unequal: return x != split.threshold;
    default: break;
  }
  const int32_t* bounds = &forest.sets.starts[static_cast<size_t>(split.threshold)];
  const auto members = forest.sets.values.begin();
  return std::binary_search(members + bounds[0], members + bounds[1], x);
}

int32_t leaf_for(const Forest& forest, Branch branch, const double* row) {
  while (branch >= 0) {
    const Split& split = forest.splits[branch];
    branch = says_yes(forest, split, row[split.feature]) ? split.yes : split.no;
  }
  return ~branch;
}

// A target that no leaf has a weight for gets zero.
void aggregate_row(const Forest& forest, const double* row, std::vector<double>& scores) {
  std::fill(scores.begin(), scores.end(), 0);
  std::vector<bool> has_weight(forest.adds() ? 0 : scores.size());
  for (const Tree& tree : forest.trees) {
    const int32_t leaf = leaf_for(forest, tree.root, row);
    for (int32_t i = forest.weights.starts[leaf]; i < forest.weights.starts[leaf + 1]; ++i) {
      const int32_t target = forest.targets[i];
      const double weight = forest.weights.values[i];
      if (forest.adds()) {
        scores[target] += weight;
        continue;
      }
      const bool is_better = forest.aggregate == Aggregate::minimum ? weight < scores[target]
                                                                    : weight > scores[target];
      if (is_better || !has_weight[target]) scores[target] = weight;
      has_weight[target] = true;
    }
    if (tree.depth > 1000) progress::beat();
  }
}

Types infer_forest(const Call& call) {
  const Forest& forest = forest_of(call.node);
  require_features(call, forest.width, limits::kElements);
  if (call.node.op != kLinkedForest) return forest.scoring.types(call);
  call.require_float(0);
  return forest.scoring.types(call, call.inputs[0].dtype());
}

void run_forest(const Call& call, const Outputs& out) {
  const Forest& forest = forest_of(call.node);
  // Integers are compared as float32, as in ONNX Runtime.
  const Tensor& given = call.inputs[0];
  const Tensor x =
      is_float(given.dtype()) ? given : given.converted(DType::f32).converted(DType::f64);
  std::vector<double> scores(forest.scoring.columns());
  for (int64_t row = 0; row < count_rows(call); ++row) {
    aggregate_row(forest, x.data<double>() + row * x.shape().back(), scores);
    forest.add_base(scores.data());
    forest.scoring.store(scores.data(), row, out);
    progress::beat();
  }
}

// It also reads the forest, so that a damaged one is refused when the model is opened.
std::string forest_limitation(const Node& node) {
  if (node.op != kLinkedForest) {
    for (const std::string& gap :
         {unknown_transform(node),
          unknown_choice(node, "aggregate_function", "SUM AVERAGE MIN MAX")}) {
      if (!gap.empty()) return gap;
    }
  }
  forest_of(node);
  return "";
}

}  // namespace

const Forest& forest_of(const Node& node) {
  return digest_of(node, node.op == kLinkedForest ? read_linked_forest : read_numbered_forest);
}

void declare_trees(Table& table) {
  const auto declare = [&](const char* name, int64_t opset, size_t outputs, const char* settings) {
    Operator& op = table.emplace_back(Operator{name,
                                               opset,
                                               {1, 1, outputs},
                                               settings,
                                               Kind::computes,
                                               infer_forest,
                                               run_forest,
                                               carry_rows,
                                               forest_limitation});
    op.splits = true;
    op.takes_missing = [](const Node& node) { return node.has("nodes_missing_value_tracks_true"); };
  };
  declare(kLinkedForest, 5, 1,
          "aggregate_function leaf_targetids leaf_weights membership_values n_targets "
          "nodes_falseleafs nodes_falsenodeids nodes_featureids nodes_hitrates "
          "nodes_missing_value_tracks_true nodes_modes nodes_splits nodes_trueleafs "
          "nodes_truenodeids post_transform tree_roots");
  declare("ai.onnx.ml.TreeEnsembleClassifier", 1, 2,
          "base_values base_values_as_tensor class_ids class_nodeids class_treeids class_weights "
          "class_weights_as_tensor classlabels_int64s classlabels_strings nodes_falsenodeids "
          "nodes_featureids nodes_hitrates nodes_hitrates_as_tensor "
          "nodes_missing_value_tracks_true nodes_modes nodes_nodeids nodes_treeids "
          "nodes_truenodeids nodes_values nodes_values_as_tensor post_transform");
  declare("ai.onnx.ml.TreeEnsembleRegressor", 1, 1,
          "aggregate_function base_values base_values_as_tensor n_targets nodes_falsenodeids "
          "nodes_featureids nodes_hitrates nodes_hitrates_as_tensor "
          "nodes_missing_value_tracks_true nodes_modes nodes_nodeids nodes_treeids "
          "nodes_truenodeids nodes_values nodes_values_as_tensor post_transform target_ids "
          "target_nodeids target_treeids target_weights target_weights_as_tensor");
}

}  // namespace ferry::ops::classical
