// From the attributes of ONNX's operators to a forest.
#include <algorithm>
#include <numeric>
#include <set>

#include "ops/classical/tree_lists.h"

namespace ferry::ops::classical {
namespace {

// The older operators know a node by the ids of its tree and of itself. This finds its position.
class NodeFinder {
 public:
  NodeFinder(const int32_t* trees, const int32_t* ids, int32_t count) {
    bool counts_up = true;
    std::set<int32_t> seen;
    for (int32_t i = 0; i < count; ++i) {
      if ((i == 0 || trees[i] != trees[i - 1]) && seen.insert(trees[i]).second) roots_.push_back(i);
      counts_up = counts_up && trees[i] == static_cast<int64_t>(roots_.size()) - 1 &&
                  ids[i] == i - roots_.back();
    }
    count_ = count;
    if (counts_up) return;
    for (int32_t i = 0; i < count; ++i) sorted_.push_back({key_of(trees[i], ids[i]), i});
    std::sort(sorted_.begin(), sorted_.end());
    const auto is_same = [](const Entry& a, const Entry& b) { return a.first == b.first; };
    if (std::adjacent_find(sorted_.begin(), sorted_.end(), is_same) != sorted_.end())
      refuse_model({"Two nodes of one tree have the same id."});
  }

  // The first node of each tree.
  const std::vector<int32_t>& roots() const { return roots_; }

  int32_t position(int32_t tree, int32_t id) const {
    if (!sorted_.empty()) {
      const auto found =
          std::lower_bound(sorted_.begin(), sorted_.end(), Entry{key_of(tree, id), 0});
      if (found != sorted_.end() && found->first == key_of(tree, id)) return found->second;
    } else if (const auto index = static_cast<size_t>(tree); index < roots_.size()) {
      const int32_t end = index + 1 < roots_.size() ? roots_[index + 1] : count_;
      if (id >= 0 && id < end - roots_[index]) return roots_[index] + id;
    }
    refuse_model({"It refers to node ", id, " of tree ", tree, ", which does not exist."});
  }

 private:
  using Entry = std::pair<uint64_t, int32_t>;

  static uint64_t key_of(int32_t tree, int32_t id) {
    return uint64_t{static_cast<uint32_t>(tree)} << 32 | static_cast<uint32_t>(id);
  }

  std::vector<int32_t> roots_;
  int32_t count_ = 0;
  std::vector<Entry> sorted_;  // none if all ids count up from zero, as most exporters write them
};

// The lists that both kinds of operator have for their nodes.
struct NodeLists {
  NodeLists(const Node& node, const std::string& thresholds_name)
      : tests(test_list(node)),
        count(static_cast<int32_t>(tests.size())),
        thresholds(real_list(node, thresholds_name, count)),
        features(integer_list(node, "nodes_featureids", count)),
        yes(integer_list(node, "nodes_truenodeids", count)),
        no(integer_list(node, "nodes_falsenodeids", count)),
        missing(integer_list(node, "nodes_missing_value_tracks_true")) {
    if (missing.count() != 0 && missing.count() != count)
      refuse_model({"Only some of its nodes have a direction for missing values."});
  }

  // Its branches are still the file's numbers.
  Split split(int32_t i) const {
    return {thresholds.data<double>()[i],
            features.data<int32_t>()[i],
            yes.data<int32_t>()[i],
            no.data<int32_t>()[i],
            tests[i],
            missing.count() > 0 && missing.data<int32_t>()[i] != 0};
  }

  std::vector<Test> tests;
  int32_t count;
  Tensor thresholds, features, yes, no, missing;
};

// Weights come in any order. One that is for a split has no effect.
void read_weights(const Node& node, const std::string& prefix, const NodeFinder& finder,
                  const std::vector<Branch>& branches, Forest& forest) {
  const Tensor targets = integer_list(node, prefix + "_ids");
  const int64_t count = targets.count();
  const Tensor trees = integer_list(node, prefix + "_treeids", count);
  const Tensor ids = integer_list(node, prefix + "_nodeids", count);
  const Tensor values = real_list(node, prefix + "_weights", count);
  const auto leaf_of = [&](int64_t i) {
    return ~branches[finder.position(trees.data<int32_t>()[i], ids.data<int32_t>()[i])];
  };
  std::vector<int32_t>& starts = forest.weights.starts;
  starts.resize(branches.size() - forest.splits.size() + 1);
  for (int64_t i = 0; i < count; ++i) {
    if (const int32_t leaf = leaf_of(i); leaf >= 0) ++starts[leaf];
  }
  // Each holds the end of its list, until that has been filled from the back.
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  forest.weights.values.resize(starts.back());
  forest.targets.resize(starts.back());
  for (int64_t i = count; i-- > 0;) {
    const int32_t leaf = leaf_of(i);
    if (leaf < 0) continue;
    const int32_t place = --starts[leaf];
    forest.targets[place] = targets.data<int32_t>()[i];
    forest.weights.values[place] = values.data<double>()[i];
  }
}

void read_numbered_trees(const Node& node, const std::string& prefix, Forest& forest) {
  const NodeLists lists(node, "nodes_values");
  const Tensor trees = integer_list(node, "nodes_treeids", lists.count);
  const NodeFinder finder(trees.data<int32_t>(),
                          integer_list(node, "nodes_nodeids", lists.count).data<int32_t>(),
                          lists.count);
  std::vector<Branch> branches;
  branches.reserve(lists.count);
  int32_t splits = 0;
  int32_t leaves = 0;
  for (const Test test : lists.tests) branches.push_back(test == Test::leaf ? ~leaves++ : splits++);
  forest.splits.reserve(splits);
  for (int32_t i = 0; i < lists.count; ++i) {
    if (branches[i] < 0) continue;
    Split& split = forest.splits.emplace_back(lists.split(i));
    if (split.test == Test::member) refuse_model({"Only TreeEnsemble can split on a set."});
    for (Branch* branch : {&split.yes, &split.no})
      *branch = branches[finder.position(trees.data<int32_t>()[i], *branch)];
  }
  for (const int32_t root : finder.roots()) forest.trees.push_back({branches[root]});
  read_weights(node, prefix, finder, branches, forest);
}

// For two classes, exporters give weights to the first alone, and mean the score of the second.
// That is a probability if no weight is negative, and nothing turns it into one.
void settle_two_classes(Forest& forest) {
  Scoring& scoring = forest.scoring;
  const std::vector<int32_t>& targets = forest.targets;
  const std::vector<double>& weights = forest.weights.values;
  if (targets.empty() ||
      std::any_of(targets.begin(), targets.end(), [&](int32_t one) { return one != targets[0]; }))
    return;
  const bool is_probability =
      scoring.transform != Transform::logistic &&
      std::none_of(weights.begin(), weights.end(), [](double weight) { return weight < 0; });
  scoring.cut = is_probability ? 0.5 : 0;
  if (targets[0] == 0) scoring.pair_with(is_probability ? Partner::complement : Partner::negation);
  // With one score and a base for each class, the second is the one that is meant.
  if (scoring.scores == 1 && forest.base.size() == 2) forest.base = {forest.base[1]};
}

Ragged read_sets(const Node& node) {
  Ragged sets;
  const auto end_set = [&] {
    std::sort(sets.values.begin() + sets.starts.back(), sets.values.end());
    sets.starts.push_back(static_cast<int32_t>(sets.values.size()));
  };
  for (const double value : real_list(node, "membership_values").to_reals())
    std::isnan(value) ? end_set() : sets.values.push_back(value);
  if (static_cast<size_t>(sets.starts.back()) < sets.values.size()) end_set();
  return sets;
}

template <class Choice>
Choice coded_choice(const Node& node, std::string_view name, Choice fallback, Choice last) {
  const int64_t code = node.integer(name, static_cast<int64_t>(fallback));
  if (code < 0 || code > static_cast<int64_t>(last)) refuse_model({"Its ", name, " is unknown."});
  return static_cast<Choice>(code);
}

int64_t count_targets(const Node& node, const Forest& forest) {
  const auto last = std::max_element(forest.targets.begin(), forest.targets.end());
  return node.integer("n_targets", last == forest.targets.end() ? 1 : int64_t{*last} + 1);
}

}  // namespace

Forest read_numbered_forest(const Node& node) {
  const bool classifies = node.op == "ai.onnx.ml.TreeEnsembleClassifier";
  Forest forest;
  Scoring& scoring = forest.scoring;
  read_numbered_trees(node, classifies ? "class" : "target", forest);
  scoring.read_transform(node);
  if (classifies) scoring.read_labels(node, "classlabels_int64s");
  scoring.scores =
      classifies ? static_cast<int64_t>(scoring.labels.size()) : count_targets(node, forest);
  forest.base = real_list(node, "base_values").to_reals();
  const auto bases = static_cast<int64_t>(forest.base.size());
  if (bases > scoring.scores || (!classifies && bases != 0 && bases != scoring.scores))
    refuse_model({"It has ", bases, " base values for ", scoring.scores, " targets."});
  scoring.spare_lone_score();
  if (scoring.labels.size() == 2) settle_two_classes(forest);
  const std::string aggregate = node.string("aggregate_function", "SUM");
  forest.aggregate = aggregate == "AVERAGE" ? Aggregate::average
                     : aggregate == "MIN"   ? Aggregate::minimum
                     : aggregate == "MAX"   ? Aggregate::maximum
                                            : Aggregate::sum;
  complete_forest(forest);
  return forest;
}

Forest read_linked_forest(const Node& node) {
  Forest forest;
  forest.sets = read_sets(node);
  const NodeLists lists(node, "nodes_splits");
  const Tensor yes_is_leaf = integer_list(node, "nodes_trueleafs", lists.count);
  const Tensor no_is_leaf = integer_list(node, "nodes_falseleafs", lists.count);
  const auto branch_to = [](int32_t position, int32_t is_leaf) {
    if (position < 0) refuse_model({"One of its trees leads to a node that does not exist."});
    return is_leaf != 0 ? ~position : position;
  };
  int32_t sets = 0;
  forest.splits.reserve(lists.count);
  for (int32_t i = 0; i < lists.count; ++i) {
    Split& split = forest.splits.emplace_back(lists.split(i));
    if (split.test == Test::leaf) refuse_model({"One of its nodes has an unknown mode."});
    if (split.test == Test::member) split.threshold = sets++;
    split.yes = branch_to(split.yes, yes_is_leaf.data<int32_t>()[i]);
    split.no = branch_to(split.no, no_is_leaf.data<int32_t>()[i]);
  }
  if (sets > forest.sets.count())
    refuse_model({"It has ", sets, " splits on sets, but lists ", forest.sets.count(), " sets."});
  for (const int64_t root : integer_list(node, "tree_roots").to_ints())
    forest.trees.push_back({branch_to(static_cast<int32_t>(root), 0)});

  const Tensor targets = integer_list(node, "leaf_targetids");
  forest.targets.assign(targets.data<int32_t>(), targets.data<int32_t>() + targets.count());
  forest.weights.values = real_list(node, "leaf_weights", targets.count()).to_reals();
  forest.weights.starts.resize(targets.count() + 1);
  std::iota(forest.weights.starts.begin(), forest.weights.starts.end(), 0);

  forest.aggregate = coded_choice(node, "aggregate_function", Aggregate::sum, Aggregate::maximum);
  forest.scoring.transform =
      coded_choice(node, "post_transform", Transform::none, Transform::probit);
  forest.scoring.scores = count_targets(node, forest);
  complete_forest(forest);
  return forest;
}

}  // namespace ferry::ops::classical
