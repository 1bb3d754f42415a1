// A forest in the form that the CPU walks. Every split is the one comparison of unsigned integers,
//   next slot = slot.next + (keys[slot.column] > slot.key)
// so a walk has no branches, and many can be under way at once.
//
// A row's values become *keys*, which are ordered as the numbers are. A feature has one column of
// keys in which NaN is the lowest, or one in which it is the highest, or both. A split on a set
// becomes a binary search. A leaf reads column 0, which is all zeros, and so leads to itself.
#pragma once

#include <cstring>
#include <limits>

#include "ops/classical/forest.h"

namespace ferry::cpu::trees {

using ops::classical::Forest;

// Rows are walked in groups. A group's keys lie column by column.
constexpr int kGroup = 8;

template <class Real>
using Key = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

template <class To, class From>
To with_bits_of(From value) {
  To result;
  std::memcpy(&result, &value, sizeof(To));
  return result;
}

// Both zeros have one key, and neighbours differ by one. No number has the lowest or the highest.
template <class Real>
Key<Real> key_of(Real x, Key<Real> for_nan = 0) {
  constexpr Key<Real> kSign = Key<Real>{1} << (8 * sizeof(Real) - 1);
  const auto bits = with_bits_of<Key<Real>>(x);
  const Key<Real> negates = 0 - (bits >> (8 * sizeof(Real) - 1));
  const Key<Real> key = kSign + (((bits & ~kSign) ^ negates) - negates);
  return std::isnan(x) ? for_nan : key;
}

template <class Real>
struct Slot {
  Key<Real> key;    // for a leaf, see Leaves
  uint32_t column;  // times kGroup
  uint32_t next;
};

// What a leaf's key holds.
enum class Leaves {
  weights,  // the bits of its one weight, which is for its tree's target
  lists,    // where its entries start
  rows,     // the number of its row of weights, which has one for each target
};

template <class Real>
struct Entry {
  Real weight;
  uint32_t target : 31;
  uint32_t is_last : 1;
};

struct Column {
  int32_t feature;
  bool nan_is_highest;
};

// Where the parts lie in a forest's packed bytes, which begin with the slots. The first of those
// are the trees' roots. This is known without packing.
struct ForestLayout {
  ForestLayout(const Forest& forest, int64_t real_bytes);

  Leaves leaves;
  int64_t most_columns;
  int64_t leaves_offset;
  int64_t columns_offset;  // a count, as int64, and then the columns
  int64_t bytes;
};

template <class Real>
void pack_forest(const Forest& forest, const ForestLayout& layout, char* target);

// One thread's memory for some rows.
struct RowSpace {
  char* keys;    // for `layout.most_columns` columns, and whole groups of rows
  double* sums;  // [rows][stride]
  int64_t stride;
};

// Adds the weights that each row's leaves have to its sums.
template <class Real>
void add_trees(const Forest& forest, const ForestLayout& layout, const char* packed, const Real* x,
               int64_t width, int64_t rows, const RowSpace& space);

}  // namespace ferry::cpu::trees
