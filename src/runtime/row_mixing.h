// Finds a layer that makes one example's answer depend on the others in its batch.
#pragma once

#include "passes/program.h"

namespace ferry::runtime {

// Compares one graph at two batch sizes; null if no layer is seen to mix rows. Only shapes are
// judged, so indices that reach into another example go unseen.
const Node* first_to_mix_rows(const passes::Program& smaller, const passes::Program& larger);

}  // namespace ferry::runtime
