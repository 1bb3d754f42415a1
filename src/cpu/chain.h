// Chains of element-wise operations: as steps of their own, and as the tails of other kernels.
#pragma once

#include "cpu/chain_runner.h"
#include "cpu/cpu_lowering.h"

namespace ferry::passes {
struct Chain;
}

namespace ferry::cpu {

// A value as a ChainRunner reads it in this order: stretched to `shape`, and copied only if its
// elements lie apart along the innermost axis. It counts as used by the next step that is emitted.
View chain_operand(CpuLowering& lowering, ValueId id, const Shape& shape, const Order& order);

void emit_chain(CpuLowering& lowering, const passes::Chain& chain);

// Emits the step that applies `runner` to all of `count` elements.
void emit_runner(CpuLowering& lowering, ChainRunner runner, int64_t count);

// All that follows a kernel's clamp: any other activation, and then the fused operation's tail. A
// rule that makes none of these stays right, since the tail then runs as a step of its own.
class Tail {
 public:
  Tail() = default;

  // After the rule has asked to write the epilogue's output in that layout, and before it emits.
  Tail(CpuLowering& lowering, const FusedOperation& fused, Layout layout);

  // For a part of the output that is finished. A row is one run of the layout's innermost axis.
  void operator()(const Frame& frame, int64_t row, int64_t rows, int64_t column,
                  int64_t columns) const;

  // The same for elements [first, last), as the layout stores them.
  void operator()(const Frame& frame, int64_t first, int64_t last) const;

 private:
  passes::Activation activation_;
  BufferId output_ = kNoBuffer;
  int64_t width_ = 1;
  ChainRunner runner_;
};

}  // namespace ferry::cpu
