// A segment's operations, grouped as a back end will run them.
#pragma once

#include "passes/fusion.h"

namespace ferry::passes {

// An operation, and the operations after it that are fused into it.
struct FusedOperation {
  const Operation& operation;
  ops::Call call;
  Epilogue epilogue;               // its `output` is always set
  std::vector<const Node*> nodes;  // the operation's, then those absorbed

  // The values that exist once the fused operation has run.
  std::vector<ValueId> results() const;

  // The call's third input as a bias, multiplied by `factor`, and then put through the epilogue's
  // scale and shift.
  std::vector<double> bias(double factor) const;
};

// For a call that can fuse an epilogue: its output's channel axis, negative from the end.
using ChannelAxis = std::optional<int64_t> (*)(const ops::Call& call);

// In an order in which they can run. With no `channel_axis`, nothing is fused.
std::vector<FusedOperation> fuse_operations(const Segment& segment, ChannelAxis channel_axis);

}  // namespace ferry::passes
