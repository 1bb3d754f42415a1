// Going on from a program that stopped.
#pragma once

#include "passes/program.h"

namespace ferry::passes {

// The layer at which a program with a `rest` stopped.
const Node& stopping_node(const Program& stopped);

// If so, any number of programs may follow it.
bool stopped_in_loop(const Program& stopped);

// The next program. `computed` has a place for each of the values of `stopped`, which is filled if
// that or an earlier program gave it. It is renumbered for the next, whose inputs are all in it,
// and loses what is no longer needed.
Program resume(const Program& stopped, std::vector<Tensor>& computed);

}  // namespace ferry::passes
