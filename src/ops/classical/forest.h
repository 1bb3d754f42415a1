// The one form of ONNX's three operators for decision trees.
#pragma once

#include "ops/classical/scoring.h"

namespace ferry::limits {

// In one ensemble. docs/classical.md lists them.
constexpr int64_t kTreeEntries = 200'000'000;  // of nodes, of leaves' weights, and of sets' members
constexpr int64_t kTreeFeatures = 1 << 26;
constexpr int64_t kTreeTargets = 1 << 20;

}  // namespace ferry::limits

namespace ferry::ops::classical {

// In the order of TreeEnsemble's codes. The older operators also list their leaves as nodes.
enum class Test : uint8_t { at_most, below, at_least, above, equal, unequal, member, leaf };
enum class Aggregate { average, sum, minimum, maximum };

// A split's number, or the complement (~) of a leaf's.
using Branch = int32_t;

struct Split {
  double threshold;  // for Test::member, the number of a set
  int32_t feature;
  Branch yes;
  Branch no;
  Test test;
  bool missing_is_yes;
};

// Lists of any lengths, one after another.
struct Ragged {
  std::vector<int32_t> starts{0};  // one more than there are lists
  std::vector<double> values;

  int64_t count() const { return static_cast<int64_t>(starts.size()) - 1; }
};

struct Tree {
  static constexpr int32_t kSeveral = -1;

  Branch root;
  int32_t depth = 0;
  int32_t leaves = 1;  // a shared one counts each time, up to a bound
  int32_t target = 0;  // if no leaf has more than one weight, and all are for one; else kSeveral
};

// Splits may share children, but they form no cycle.
struct Forest : ScoredModel {
  std::vector<Tree> trees;
  std::vector<Split> splits;
  Ragged sets;                   // each in rising order
  Ragged weights;                // of each leaf
  std::vector<int32_t> targets;  // of each weight
  Aggregate aggregate = Aggregate::sum;
  std::vector<double> base;  // for each score

  int64_t width = 0;  // that a row must have
  int64_t features_used = 0;
  int64_t equalities = 0;  // the splits that ask whether a value is among some

  bool adds() const { return aggregate == Aggregate::sum || aggregate == Aggregate::average; }

  // Turns a row's aggregated weights into its scores.
  void add_base(double* row) const;
};

// These give a format error for bad indices, cycles, or sizes past the limits.
const Forest& forest_of(const Node& node);
Forest read_numbered_forest(const Node& node);  // TreeEnsembleRegressor and TreeEnsembleClassifier
Forest read_linked_forest(const Node& node);    // TreeEnsemble

// Checks what a reader has made, and works out the rest from the roots, splits, sets and leaves.
void complete_forest(Forest& forest);

}  // namespace ferry::ops::classical
