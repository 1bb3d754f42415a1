// Goes through a program from its last operation to its first, and writes each one's gradient.
#pragma once

#include "passes/differentiating/transcript.h"
#include "passes/rewrite.h"

namespace ferry::passes {

// Marks the values that change with the `weights`. Integers do not, unless they are the codes of
// floats that do: a gradient must not end there unnoticed.
std::vector<bool> varying_with(const Program& program, const std::vector<ValueId>& weights);

// `transcript` has the program's operations, whose first output is the loss. Gives the gradient of
// each weight, or "" if none reaches it.
std::vector<std::string> add_backward_pass(const Program& program,
                                           const std::vector<ValueId>& weights,
                                           Transcript& transcript, Tally& tally);

}  // namespace ferry::passes
