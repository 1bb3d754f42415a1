// Takes rows through a packed forest. A run of trees that fits the cache meets all the rows, a
// block at a time, before the next run does. Each row's sums add up in the order of the trees.
#include <algorithm>

#include "core/progress.h"
#include "cpu/kernels/prelude.h"
#include "cpu/trees/packed_forest.h"

namespace ferry::cpu::trees {
namespace {

using ops::classical::Tree;

constexpr int kWalks = 256;  // that are under way together: a block of rows, times some trees
constexpr int64_t kCachedLeaves = 1 << 12;
constexpr int kStepsBetweenChecks = 3;

// How far to go before looking for leaves: all the way in a shallow tree, else as far as most do.
int first_steps(const Tree& tree) {
  const int balanced = 32 - __builtin_clz(static_cast<uint32_t>(tree.leaves));
  return tree.depth <= balanced + 2 ? tree.depth : balanced;
}

template <class Real>
class Walker {
 public:
  Walker(const Forest& forest, const ForestLayout& layout, const char* packed,
         const RowSpace& space)
      : forest_(forest),
        leaves_(layout.leaves),
        slots_(reinterpret_cast<const Slot<Real>*>(packed)),
        weights_(packed + layout.leaves_offset),
        column_count_(*reinterpret_cast<const int64_t*>(packed + layout.columns_offset)),
        columns_(reinterpret_cast<const Column*>(packed + layout.columns_offset + 8)),
        space_(space) {}

  // A last group that is not full gets zeros.
  void make_keys(const Real* x, int64_t width, int64_t rows) {
    for (int64_t first = 0; first < rows; first += kGroup) {
      Key<Real>* keys = keys_of(first);
      const int64_t count = std::min<int64_t>(kGroup, rows - first);
      std::fill_n(keys, kGroup * (count == kGroup ? 1 : column_count_), 0);
      for (int64_t c = 1; c < column_count_; ++c) {
        const Real* values = x + first * width + columns_[c].feature;
        const Key<Real> for_nan = columns_[c].nan_is_highest ? ~Key<Real>{0} : 0;
        for (int64_t r = 0; r < count; ++r)
          keys[c * kGroup + r] = key_of(values[r * width], for_nan);
      }
    }
  }

  // The trees [first, last) on some rows, of which the first begins a group.
  void walk(size_t first, size_t last, int64_t first_row, int rows) {
    const bool by_groups = rows >= kGroup / 2;
    const int stride = by_groups ? static_cast<int>(round_up(rows, kGroup)) : rows;
    const size_t together = std::min<size_t>(kWalks / stride, last - first);
    for (size_t tree = 0; tree < together; ++tree) {
      for (int r = 0; r < stride; ++r)
        keys_[tree * stride + r] = keys_of(first_row + r) + r % kGroup;
    }
    for (; first < last; first += together) {
      const auto count = static_cast<int>(std::min(together, last - first));
      bool may_be_short = !by_groups || forest_.equalities > 0;
      for (int t = 0; t < count; ++t) {
        const Tree& tree = forest_.trees[first + t];
        const auto root = static_cast<uint32_t>(first + t);
        by_groups ? start_groups(root, first_steps(tree), t * stride, stride)
                  : static_cast<void>(std::fill_n(at_ + t * stride, stride, root));
        may_be_short = may_be_short || first_steps(tree) < tree.depth;
      }
      if (may_be_short) finish_walks(count * stride);
      for (int t = 0; t < count; ++t)
        add_leaves(forest_.trees[first + t], at_ + t * stride, first_row, rows);
    }
  }

 private:
  // Those of the row's group.
  Key<Real>* keys_of(int64_t row) const {
    return reinterpret_cast<Key<Real>*>(space_.keys) + row / kGroup * kGroup * column_count_;
  }

  static FERRY_INLINE uint32_t step(const Slot<Real>& slot, const Key<Real>* keys) {
    return slot.next + (keys[slot.column] > slot.key ? 1 : 0);
  }

  void start_groups(uint32_t root, int steps, int first, int count) {
    const Slot<Real>* const slots = slots_;
    for (int walk = first; walk < first + count; walk += kGroup) {
      const Key<Real>* const keys = keys_[walk];
      uint32_t at[kGroup];
      FERRY_UNROLL
      for (int i = 0; i < kGroup; ++i) at[i] = step(slots[root], keys + i);
      for (int taken = 1; taken < steps; ++taken) {
        FERRY_UNROLL
        for (int i = 0; i < kGroup; ++i) at[i] = step(slots[at[i]], keys + i);
      }
      FERRY_UNROLL
      for (int i = 0; i < kGroup; ++i) at_[walk + i] = at[i];
    }
  }

  // Walks end at different depths, so those that go on are gathered anew every few steps.
  void finish_walks(int count) {
    const Slot<Real>* const slots = slots_;
    int going[kWalks + kGroup];
    int left = 0;
    for (int walk = 0; walk < count; ++walk) {
      going[left] = walk;
      left += slots[at_[walk]].column != 0 ? 1 : 0;
    }
    for (int round = 1; left > 0; ++round) {
      for (int i = 0; i < left; ++i) {
        const Key<Real>* const keys = keys_[going[i]];
        uint32_t at = at_[going[i]];
        FERRY_UNROLL
        for (int taken = 0; taken < kStepsBetweenChecks; ++taken) at = step(slots[at], keys);
        at_[going[i]] = at;
      }
      const int before = std::exchange(left, 0);
      for (int i = 0; i < before; ++i) {
        const int walk = going[left] = going[i];
        left += slots[at_[walk]].column != 0 ? 1 : 0;
      }
      if (round % 1024 == 0) progress::beat();
    }
  }

  void add_leaves(const Tree& tree, const uint32_t* at, int64_t first_row, int rows) const {
    const Slot<Real>* const slots = slots_;
    const int64_t stride = space_.stride;
    double* sums = space_.sums + first_row * stride;
    if (leaves_ == Leaves::weights) {
      sums += tree.target;
      for (int r = 0; r < rows; ++r) sums[r * stride] += with_bits_of<Real>(slots[at[r]].key);
    } else if (leaves_ == Leaves::lists) {
      for (int r = 0; r < rows; ++r, sums += stride) {
        const Entry<Real>* entry =
            reinterpret_cast<const Entry<Real>*>(weights_) + slots[at[r]].key;
        do {
          sums[entry->target] += entry->weight;
        } while ((entry++)->is_last == 0);
      }
    } else {
      const int64_t targets = forest_.scoring.scores;
      for (int r = 0; r < rows; ++r, sums += stride) {
        const Real* row = reinterpret_cast<const Real*>(weights_) + slots[at[r]].key * targets;
        for (int64_t target = 0; target < targets; ++target) sums[target] += row[target];
      }
    }
  }

  const Forest& forest_;
  Leaves leaves_;
  const Slot<Real>* slots_;
  const char* weights_;
  int64_t column_count_;
  const Column* columns_;
  RowSpace space_;
  uint32_t at_[kWalks] = {};            // each walk's slot
  const Key<Real>* keys_[kWalks] = {};  // and its row's key in column 0
};

}  // namespace

template <class Real>
void add_trees(const Forest& forest, const ForestLayout& layout, const char* packed, const Real* x,
               int64_t width, int64_t rows, const RowSpace& space) {
  constexpr int kBlock = 64;
  Walker<Real> walker(forest, layout, packed, space);
  walker.make_keys(x, width, rows);
  const size_t count = forest.trees.size();
  for (size_t first = 0, last = 0; first < count; first = last) {
    // One block has nothing to gain from short runs.
    for (int64_t leaves = 0; last < count && (leaves < kCachedLeaves || rows <= kBlock); ++last)
      leaves += forest.trees[last].leaves;
    const int block = last - first < kWalks / kBlock ? kWalks : kBlock;
    for (int64_t row = 0; row < rows; row += block)
      walker.walk(first, last, row, static_cast<int>(std::min<int64_t>(block, rows - row)));
    progress::beat();
  }
}

template void add_trees(const Forest&, const ForestLayout&, const char*, const float*, int64_t,
                        int64_t, const RowSpace&);
template void add_trees(const Forest&, const ForestLayout&, const char*, const double*, int64_t,
                        int64_t, const RowSpace&);

}  // namespace ferry::cpu::trees
