// Every rewrite, and when it is applied.
#pragma once

#include "passes/rewrite.h"

namespace ferry::passes {

enum class RewriteStage {
  upgrade,        // at import, before operators are checked; the model file holds the result
  simplify,       // whenever a model is opened
  train,          // before a graph is differentiated, ahead of those that simplify
  differentiate,  // at each operation that a gradient reaches, from the last to the first
  group,          // for each plan, where a device runs several operations as one kernel
  fuse,           // then after operations whose kernel can apply an epilogue
  chain,          // and then at those that are left, from the last to the first
};

// Quantising, which has a list of its own, starts with these.
extern const Rewrite kDropUnused, kFoldConstants;

// Both are in the order in which they are tried.
Rewrites all_rewrites();
Rewrites rewrites_for(RewriteStage stage);

}  // namespace ferry::passes
