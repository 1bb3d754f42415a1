#include "ops/classical/forest.h"

#include <algorithm>
#include <cmath>

#include "core/progress.h"

namespace ferry::ops::classical {
namespace {

constexpr int32_t kNoTarget = -2;

// What lies below a branch.
struct Subtree {
  int32_t depth;
  int32_t leaves;
  int32_t target;
  float low;  // of what it adds to any one score
  float high;
};

Subtree subtree_of_leaf(const Forest& forest, int32_t leaf) {
  const int32_t first = forest.weights.starts[leaf];
  const int32_t count = forest.weights.starts[leaf + 1] - first;
  Subtree subtree{0, 1, count == 0 ? kNoTarget : Tree::kSeveral, 0, 0};
  if (count == 1) subtree.target = forest.targets[first];
  for (int32_t i = first; i < first + count; ++i) {
    const auto weight = static_cast<float>(forest.weights.values[i]);
    (weight < 0 ? subtree.low : subtree.high) += weight;
  }
  return subtree;
}

Subtree joined(const Subtree& a, const Subtree& b) {
  constexpr int32_t kMostLeaves = 1 << 29;
  const bool agree = a.target == b.target || std::min(a.target, b.target) == kNoTarget;
  return {std::max(a.depth, b.depth) + 1, std::min(a.leaves + b.leaves, kMostLeaves),
          agree ? std::max(a.target, b.target) : Tree::kSeveral, std::min(a.low, b.low),
          std::max(a.high, b.high)};
}

// Visits each split once, however many trees and splits share it, and without recursion.
class TreeSurvey {
 public:
  explicit TreeSurvey(const Forest& forest)
      : forest_(forest), known_(forest.splits.size(), {kUnseen, 0, 0, 0, 0}) {}

  Subtree below(Branch root) {
    enter(root);
    while (!path_.empty()) {
      const Split& split = forest_.splits[path_.back()];
      if (enter(split.yes) || enter(split.no)) continue;
      known_[path_.back()] = joined(found(split.yes), found(split.no));
      path_.pop_back();
    }
    return found(root);
  }

 private:
  static constexpr int32_t kUnseen = -1;  // in place of a depth
  static constexpr int32_t kOnPath = -2;

  bool enter(Branch branch) {
    if (branch < 0 || known_[branch].depth >= 0) return false;
    if (known_[branch].depth == kOnPath) refuse_model({"One of its trees has a cycle."});
    known_[branch].depth = kOnPath;
    path_.push_back(branch);
    return true;
  }

  Subtree found(Branch branch) const {
    return branch < 0 ? subtree_of_leaf(forest_, ~branch) : known_[branch];
  }

  const Forest& forest_;
  std::vector<Subtree> known_;
  std::vector<Branch> path_;
};

void check_branch(const Forest& forest, Branch branch) {
  if (branch < 0 ? ~branch >= forest.weights.count()
                 : static_cast<size_t>(branch) >= forest.splits.size())
    refuse_model({"One of its trees leads to a node that does not exist."});
}

void check_splits(Forest& forest) {
  for (const Tree& tree : forest.trees) check_branch(forest, tree.root);
  std::vector<bool> is_used;
  for (const Split& split : forest.splits) {
    check_branch(forest, split.yes);
    check_branch(forest, split.no);
    if (split.feature < 0 || split.feature >= limits::kTreeFeatures)
      refuse_model({"It splits on feature ", split.feature,
                    ", which is out of range. The limit is ", limits::kTreeFeatures, " features."});
    if (static_cast<size_t>(split.feature) >= is_used.size()) is_used.resize(split.feature + 1);
    forest.features_used += is_used[split.feature] ? 0 : 1;
    is_used[split.feature] = true;
    forest.equalities += split.test >= Test::equal ? 1 : 0;
  }
  forest.width = static_cast<int64_t>(is_used.size());
}

// Whether each split is a *link*: a test for equality that only one split leads to, by its `no`,
// and that has the same feature and the same `yes` as that one.
std::vector<bool> find_links(const Forest& forest) {
  std::vector<uint8_t> parents(forest.splits.size());
  const auto count = [&](Branch branch) {
    if (branch >= 0 && parents[branch] < 2) ++parents[branch];
  };
  for (const Tree& tree : forest.trees) count(tree.root);
  for (const Split& split : forest.splits) {
    count(split.yes);
    count(split.no);
  }
  std::vector<bool> is_link(forest.splits.size());
  for (const Split& split : forest.splits) {
    if (split.test != Test::equal || split.no < 0 || parents[split.no] > 1) continue;
    const Split& next = forest.splits[split.no];
    is_link[split.no] =
        next.test == Test::equal && next.feature == split.feature && next.yes == split.yes;
  }
  return is_link;
}

// One split on a set, for `split` and the links after it.
Split chain_as_set(Forest& forest, Split split, const std::vector<bool>& is_link) {
  std::vector<double>& members = forest.sets.values;
  const auto add_member = [&](double value) {
    if (!std::isnan(value)) members.push_back(value);
  };
  add_member(split.threshold);
  while (split.no >= 0 && is_link[split.no]) {
    const Split& link = forest.splits[split.no];
    add_member(link.threshold);
    split.missing_is_yes = split.missing_is_yes || link.missing_is_yes;
    split.no = link.no;
  }
  std::sort(members.begin() + forest.sets.starts.back(), members.end());
  split.test = Test::member;
  split.threshold = static_cast<double>(forest.sets.count());
  forest.sets.starts.push_back(static_cast<int32_t>(members.size()));
  return split;
}

// The older operators have no sets, so a split on categories is written as a chain of tests for
// equality. A row would take a step for each category, where a set takes a binary search.
void join_chains(Forest& forest) {
  const std::vector<bool> is_link = find_links(forest);
  const auto links = std::count(is_link.begin(), is_link.end(), true);
  if (links == 0) return;
  std::vector<Split> kept;
  kept.reserve(forest.splits.size() - links);
  std::vector<Branch> places(forest.splits.size());
  for (size_t i = 0; i < forest.splits.size(); ++i) {
    if (is_link[i]) continue;
    const Split& split = forest.splits[i];
    places[i] = static_cast<Branch>(kept.size());
    const bool begins_chain = split.no >= 0 && is_link[split.no];
    kept.push_back(begins_chain ? chain_as_set(forest, split, is_link) : split);
  }
  const auto renumber = [&](Branch& branch) { branch = branch < 0 ? branch : places[branch]; };
  for (Tree& tree : forest.trees) renumber(tree.root);
  for (Split& split : kept) {
    renumber(split.yes);
    renumber(split.no);
  }
  forest.splits = std::move(kept);
  forest.equalities -= links;
}

// A forest of classifiers lists every class in every leaf, though most of them weigh nothing.
void drop_zero_weights(Forest& forest) {
  Ragged& weights = forest.weights;
  int32_t kept = 0;
  for (int32_t leaf = 0, next = 0; leaf < weights.count(); ++leaf) {
    for (; next < weights.starts[leaf + 1]; ++next) {
      forest.targets[kept] = forest.targets[next];
      weights.values[kept] = weights.values[next];
      kept += weights.values[kept] != 0 ? 1 : 0;
    }
    weights.starts[leaf + 1] = kept;
  }
  weights.values.resize(kept);
  weights.values.shrink_to_fit();
  forest.targets.resize(kept);
  forest.targets.shrink_to_fit();
}

void survey_trees(Forest& forest) {
  TreeSurvey survey(forest);
  std::vector<double> lows(forest.base.size());
  std::vector<double> highs(forest.base.size());
  Bounds shared{0, 0};
  for (Tree& tree : forest.trees) {
    const Subtree all = survey.below(tree.root);
    tree = {tree.root, all.depth, all.leaves, all.target == kNoTarget ? 0 : all.target};
    (tree.target == Tree::kSeveral ? shared.low : lows[tree.target]) += all.low;
    (tree.target == Tree::kSeveral ? shared.high : highs[tree.target]) += all.high;
    progress::beat();
  }
  for (double& low : lows) low += shared.low;
  for (double& high : highs) high += shared.high;
  forest.add_base(lows.data());
  forest.add_base(highs.data());
  forest.scoring.bounds = {*std::min_element(lows.begin(), lows.end()),
                           *std::max_element(highs.begin(), highs.end())};
}

template <class T>
int64_t bytes_in(const std::vector<T>& list) {
  return static_cast<int64_t>(list.size() * sizeof(T));
}

}  // namespace

void Forest::add_base(double* row) const {
  const bool averages = aggregate == Aggregate::average && !trees.empty();
  const auto count = static_cast<double>(trees.size());
  for (size_t i = 0; i < base.size(); ++i) row[i] = (averages ? row[i] / count : row[i]) + base[i];
}

void complete_forest(Forest& forest) {
  const int64_t scores = forest.scoring.scores;
  if (scores < 1 || scores > limits::kTreeTargets)
    refuse_model({"It has ", scores, " targets, and the limit is ", limits::kTreeTargets, "."});
  for (const int32_t target : forest.targets) {
    if (target < 0 || target >= scores)
      refuse_model({"A leaf has a weight for target ", target, ", which is out of range."});
  }
  forest.base.resize(scores);
  check_splits(forest);
  if (forest.adds()) drop_zero_weights(forest);
  forest.parameters = static_cast<int64_t>(forest.splits.size() + forest.targets.size());
  if (forest.equalities > 1) join_chains(forest);
  survey_trees(forest);
  forest.bytes = bytes_in(forest.trees) + bytes_in(forest.splits) + bytes_in(forest.targets) +
                 bytes_in(forest.base);
  for (const Ragged* lists : {&forest.sets, &forest.weights})
    forest.bytes += bytes_in(lists->starts) + bytes_in(lists->values);
}

}  // namespace ferry::ops::classical
