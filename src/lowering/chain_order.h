// The order in which a chain takes its elements, and so leaves its results.
#pragma once

#include "lowering/lowering.h"
#include "passes/chain.h"

namespace ferry::lowering {

// The rank of the shape if all its sizes are 1.
size_t innermost_axis(const Shape& shape, const Order& order);

// That of a full-sized operand, so that it need not be copied. One with another innermost axis than
// the declared comes first, so that an image stays channels-last. Then comes one that is row-major.
Order chain_order(Lowering& lowering, const passes::Chain& chain);

}  // namespace ferry::lowering
