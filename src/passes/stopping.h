// Going on from a program that stopped.
#pragma once

#include "passes/program.h"

namespace ferry::passes {

// The layer at which a program with a `rest` stopped.
const Node& stopping_node(const Program& stopped);

// The next program, given what a program that stopped has computed. Its inputs are those outputs.
Program resume(const Program& stopped, const std::vector<Tensor>& outputs);

}  // namespace ferry::passes
