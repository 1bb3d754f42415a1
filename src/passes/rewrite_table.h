// Every rewrite, and when it is applied.
#pragma once

#include "passes/rewrite.h"

namespace ferry::passes {

enum class RewriteStage {
  upgrade,        // at import, before operators are checked; the model file holds the result
  simplify,       // whenever a model is opened
  train,          // before a graph is differentiated, ahead of those that simplify
  differentiate,  // at each operation that a gradient reaches, from the last to the first
  fuse,           // for each plan, after operations whose kernel can apply an epilogue
};

// Both are in the order in which they are tried.
Rewrites all_rewrites();
Rewrites rewrites_for(RewriteStage stage);

}  // namespace ferry::passes
