// Runs a loop, or a branch within one, whose bodies are plans of their own. See passes/nest.h.
#pragma once

#include "runtime/backend.h"

namespace ferry::runtime {

// The segment is one operation with a nest. Its bodies stay off a GPU, to which each iteration
// would have to copy all that it reads.
std::unique_ptr<Executable> compile_nest(const passes::Segment& segment,
                                         std::vector<Backend*> backends, bool is_for_one_thread);

}  // namespace ferry::runtime
