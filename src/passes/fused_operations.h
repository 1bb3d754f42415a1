// A segment's operations, grouped as a back end will run them.
#pragma once

#include "passes/fusion.h"

namespace ferry::passes {

// See passes/group.h.
struct Group;
struct TailChain;

// An operation, and the operations after it that are fused into it.
struct FusedOperation {
  const Operation& operation;
  ops::Call call;
  Epilogue epilogue;               // its `output` is always set
  std::vector<const Node*> nodes;  // the operation's, then those absorbed
  // If set, this runs instead, and gives the epilogue's output. The operation is only its first.
  std::shared_ptr<const Group> group = nullptr;
  std::shared_ptr<const TailChain> tail = nullptr;  // which reads the epilogue's output

  // The values that exist once the fused operation has run. The first stands for them all.
  std::vector<ValueId> results() const;

  // The call's third input as a bias, multiplied by `factor`, and then put through the epilogue's
  // scale and shift.
  std::vector<double> bias(double factor) const;
};

// For a call that can fuse an epilogue: its output's channel axis, negative from the end.
using ChannelAxis = std::optional<int64_t> (*)(const ops::Call& call);

// Whether a device runs groups and tails.
enum class Groups { lacked, run };

// In an order in which they can run. With no `channel_axis`, there are no epilogues.
std::vector<FusedOperation> fuse_operations(const Segment& segment, ChannelAxis channel_axis,
                                            Groups groups = Groups::lacked);

}  // namespace ferry::passes
