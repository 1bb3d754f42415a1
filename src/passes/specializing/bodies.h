// What is done with the operations of a subgraph, once they are the last ones in a program.
#pragma once

#include "passes/nest.h"

namespace ferry::passes::specializing {

// How many iterations a loop has left, if that follows from constants, as with a counter. `initial`
// are the values that it carries now, and `nest` has its body without a program or a condition.
std::optional<int64_t> foresee_count(const Program& outer, size_t first_operation, const Nest& nest,
                                     const std::vector<ValueId>& initial, ValueId goes_on);

// Moves the operations from `first_operation` on into the body's own program, and adds what that
// reads of the outer one to `captured`. Those that need no parameter stay outside, and so run once.
// If the body may not run at all, only those stay that cannot fail.
void extract_body(Program& outer, size_t first_operation, Body& body, bool surely_runs,
                  std::vector<ValueId>& captured);

}  // namespace ferry::passes::specializing
