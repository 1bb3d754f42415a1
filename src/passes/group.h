// Several operations that a device runs as one kernel. The reference path runs them one by one.
#pragma once

#include <unordered_map>
#include <variant>

#include "core/order.h"
#include "passes/chain.h"

namespace ferry::passes {

// Each run of `length` consecutive elements is given unit variance.
struct Norm {
  ValueId input;
  ValueId output;
  int64_t length;
  bool centers;
  double epsilon;
};

// output = after(softmax(before(scale * queries * keys))) * values, for each matrix of a batch. The
// softmax is over the last axis. The scores need never exist all at once.
struct Attention {
  // A chain that takes the scores to their next state. Its shape has their last axis.
  struct Stage {
    ValueId scores;
    Chain chain;
  };

  ValueId queries = kNoValue;  // [..., m, depth]
  ValueId keys = kNoValue;     // [..., depth, n]
  ValueId values = kNoValue;   // [..., n, width]
  ValueId scores = kNoValue;   // [..., m, n], as the first product gives them
  ValueId output = kNoValue;   // [..., m, width], with as many matrices as the scores
  double scale = 1;
  std::vector<Stage> before;
  std::vector<Stage> after;
  Order order;  // in which the output's reader would have it; the last axis stays last
};

struct Group {
  std::vector<size_t> operations;  // in order; it runs in the place of the last
  std::variant<Chain, Norm, Attention> kernel;
};

// What comes after a kernel, and may run on each part of its result while that is in cache.
struct TailChain {
  Chain chain;
  bool keeps_input;  // whether anything else needs the kernel's own result
};

// An operation that no group or epilogue has taken yet.
struct GroupSite {
  using Replacement = Group;

  ops::Call call;
  size_t index;
  const Segment& segment;
  const std::unordered_map<ValueId, size_t>& makers;  // of the values that the segment makes
  const std::vector<bool>& taken;                     // counted from the segment's first

  const Program& program() const { return segment.program; }
  const Operation& operation(size_t i) const { return program().operations[i]; }
  ops::Call call_at(size_t i) const { return program().call(operation(i)); }
  const Shape& shape(ValueId id) const { return program().tensor(id).shape(); }

  // Whether an operation is in the segment, and not taken.
  bool is_free(size_t i) const {
    return i >= segment.first && i < segment.last && !taken[i - segment.first];
  }

  // The free operation that makes a value, if it is one of these operators. "" stands for any.
  std::optional<size_t> maker(ValueId id, std::string_view operators = "") const;

  // The value of a constant that is one number.
  std::optional<double> number(ValueId id) const;

  // Sorts the operations. False if anything else needs a value that any but the last makes.
  bool close(std::vector<size_t>& operations) const;
};

}  // namespace ferry::passes
