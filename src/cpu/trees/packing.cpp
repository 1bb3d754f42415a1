#include <algorithm>
#include <unordered_map>

#include "core/progress.h"
#include "cpu/trees/packed_forest.h"

namespace ferry::cpu::trees {
namespace {

using ops::classical::Branch;
using ops::classical::Split;
using ops::classical::Test;
using ops::classical::Tree;

Leaves leaves_for(const Forest& forest) {
  const auto has_one_target = [](const Tree& tree) { return tree.target != Tree::kSeveral; };
  if (std::all_of(forest.trees.begin(), forest.trees.end(), has_one_target)) return Leaves::weights;
  // Lists of uneven lengths cost a mispredicted branch each, which is worth a dozen additions.
  const auto weights = static_cast<int64_t>(forest.targets.size());
  const int64_t leaves = forest.weights.count();
  const bool are_single = weights * 20 < leaves * 21;
  return !are_single && forest.scoring.scores * leaves < 4 * weights + 8 * leaves ? Leaves::rows
                                                                                  : Leaves::lists;
}

template <class Real>
class Packer {
 public:
  Packer(const Forest& forest, const ForestLayout& layout, char* target)
      : forest_(forest),
        layout_(layout),
        target_(target),
        slots_(reinterpret_cast<Slot<Real>*>(target)) {}

  void pack() {
    for (const Tree& tree : forest_.trees) slots_[used_++] = pending(tree.root);
    std::vector<Slot<Real>> splits;
    splits.reserve(forest_.splits.size());
    for (const Split& split : forest_.splits) {
      splits.push_back(pack_split(split));
      if (splits.size() % kBetweenBeats == 0) progress::beat();
    }
    const std::vector<Key<Real>> leaves = pack_leaves();
    for (uint32_t i = 0; i < used_; ++i) {
      if (slots_[i].column != kPending) continue;
      const auto branch = static_cast<Branch>(slots_[i].next);
      slots_[i] = branch >= 0 ? splits[branch] : Slot<Real>{leaves[~branch], 0, i};
    }
    *reinterpret_cast<int64_t*>(target_ + layout_.columns_offset) =
        static_cast<int64_t>(columns_.size()) + 1;
  }

 private:
  static constexpr uint32_t kPending = UINT32_MAX;  // as a column: `next` is still a Branch
  static constexpr Key<Real> kBelowNan = std::numeric_limits<Key<Real>>::max() - 1;
  static constexpr size_t kBetweenBeats = 1 << 16;

  static Slot<Real> pending(Branch branch) { return {0, kPending, static_cast<uint32_t>(branch)}; }

  // The key of the largest number that is below a threshold, or at most it. So a comparison is
  // exact even if the threshold is wider than the input.
  static Key<Real> last_key(double threshold, bool takes_equal) {
    const auto nearest = static_cast<Real>(threshold);
    return key_of(nearest) - ((takes_equal ? nearest > threshold : nearest >= threshold) ? 1 : 0);
  }

  // Cuts the keys into stretches that take the two branches by turns. Returns whether the lowest
  // takes `yes`.
  bool find_cuts(const Split& split) {
    cuts_.clear();
    if (split.test < Test::equal) {
      const bool low_is_yes = split.test == Test::at_most || split.test == Test::below;
      const bool takes_equal = split.test == Test::at_most || split.test == Test::above;
      const Key<Real> never = low_is_yes ? 0 : kBelowNan;
      cuts_.push_back(std::isnan(split.threshold) ? never : last_key(split.threshold, takes_equal));
      return low_is_yes;
    }
    const double* member = &split.threshold;
    const double* end = member + 1;
    if (split.test == Test::member) {
      const int32_t* bounds = &forest_.sets.starts[static_cast<size_t>(split.threshold)];
      member = forest_.sets.values.data() + bounds[0];
      end = forest_.sets.values.data() + bounds[1];
    }
    for (; member != end; ++member) {
      if (static_cast<Real>(*member) != *member) continue;
      const Key<Real> key = key_of(static_cast<Real>(*member));
      if (cuts_.empty() || cuts_.back() != key) cuts_.insert(cuts_.end(), {key - 1, key});
    }
    if (cuts_.empty() || (split.missing_is_yes && split.test != Test::unequal))
      cuts_.push_back(kBelowNan);
    return split.test == Test::unequal;
  }

  Slot<Real> pack_split(const Split& split) {
    const bool low_is_yes = find_cuts(split);
    const bool nan_is_yes = split.missing_is_yes || split.test == Test::unequal;
    const Branch turns[] = {low_is_yes ? split.yes : split.no, low_is_yes ? split.no : split.yes};
    return search(0, cuts_.size(), column_for({split.feature, nan_is_yes != low_is_yes}), turns);
  }

  // Among the stretches from `first` to `last`. Each but the highest ends with a cut.
  Slot<Real> search(size_t first, size_t last, uint32_t column, const Branch* turns) {
    if (first == last) return pending(turns[first % 2]);
    const size_t middle = (first + last) / 2;
    const uint32_t pair = std::exchange(used_, used_ + 2);
    slots_[pair] = search(first, middle, column, turns);
    slots_[pair + 1] = search(middle + 1, last, column, turns);
    return {cuts_[middle], column, pair};
  }

  uint32_t column_for(Column column) {
    const auto [entry, is_new] = columns_.try_emplace(
        2 * column.feature + (column.nan_is_highest ? 1 : 0), columns_.size() + 1);
    if (is_new)
      reinterpret_cast<Column*>(target_ + layout_.columns_offset + 8)[entry->second] = column;
    return entry->second * kGroup;
  }

  std::vector<Key<Real>> pack_leaves() {
    const std::vector<int32_t>& starts = forest_.weights.starts;
    std::vector<Key<Real>> keys(forest_.weights.count());
    if (layout_.leaves == Leaves::lists) singles_.resize(forest_.scoring.scores);
    for (size_t leaf = 0; leaf < keys.size(); ++leaf) {
      const int32_t first = starts[leaf];
      const int32_t end = starts[leaf + 1];
      if (layout_.leaves == Leaves::weights) {
        keys[leaf] = with_bits_of<Key<Real>>(first == end ? Real{0} : weight(first));
      } else if (layout_.leaves == Leaves::lists) {
        keys[leaf] = pack_list(first, end);
      } else {
        Real* row = reinterpret_cast<Real*>(target_ + layout_.leaves_offset) +
                    leaf * forest_.scoring.scores;
        for (int32_t i = first; i < end; ++i) row[forest_.targets[i]] += weight(i);
        keys[leaf] = leaf;
      }
    }
    return keys;
  }

  // The first entry is the empty list. A forest's pure leaves are alike, and so share an entry.
  uint32_t pack_list(int32_t first, int32_t end) {
    auto* entries = reinterpret_cast<Entry<Real>*>(target_ + layout_.leaves_offset);
    entries[0].is_last = 1;
    if (first == end) return 0;
    if (end - first == 1) {
      uint32_t& single = singles_[forest_.targets[first]];
      if (single != 0 && entries[single].weight == weight(first)) return single;
      single = entries_;
    }
    for (int32_t i = first; i < end; ++i)
      entries[entries_++] = {weight(i), static_cast<uint32_t>(forest_.targets[i]), i + 1 == end};
    return entries_ - (end - first);
  }

  Real weight(int32_t i) const { return static_cast<Real>(forest_.weights.values[i]); }

  const Forest& forest_;
  const ForestLayout& layout_;
  char* target_;
  Slot<Real>* slots_;
  uint32_t used_ = 0;
  uint32_t entries_ = 1;
  std::vector<Key<Real>> cuts_;
  std::unordered_map<int32_t, uint32_t> columns_;
  std::vector<uint32_t> singles_;  // the last entry that was alone in its list, for each target
};

}  // namespace

ForestLayout::ForestLayout(const Forest& forest, int64_t real_bytes)
    : leaves(leaves_for(forest)), most_columns(1 + 2 * forest.features_used) {
  const auto cuts = static_cast<int64_t>(forest.splits.size() + 2 * forest.sets.values.size()) +
                    2 * forest.equalities;
  const int64_t slots = static_cast<int64_t>(forest.trees.size()) + 2 * cuts;
  const int64_t reals = leaves == Leaves::rows ? forest.weights.count() * forest.scoring.scores
                        : leaves == Leaves::lists
                            ? 2 * static_cast<int64_t>(forest.targets.size() + 1)
                            : 0;
  leaves_offset = round_up(slots * (real_bytes + 8), 8);
  columns_offset = round_up(leaves_offset + reals * real_bytes, 8);
  bytes = columns_offset + 8 + most_columns * static_cast<int64_t>(sizeof(Column));
}

template <class Real>
void pack_forest(const Forest& forest, const ForestLayout& layout, char* target) {
  static_assert(sizeof(Slot<Real>) == sizeof(Real) + 8 && sizeof(Entry<Real>) == 2 * sizeof(Real));
  Packer<Real>(forest, layout, target).pack();
}

template void pack_forest<float>(const Forest&, const ForestLayout&, char*);
template void pack_forest<double>(const Forest&, const ForestLayout&, char*);

}  // namespace ferry::cpu::trees
