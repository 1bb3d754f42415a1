// A row's values share one scale, so an input that is always far larger than the rest would leave
// them few steps. Such an input is scaled down first, and its weights up.
#pragma once

#include "passes/rewrite.h"

namespace ferry::passes {

// A factor for each input of the dense layer at `site`, whose filters are on `axis` of its weights.
// None if the graph gives no sign that they differ much. Each is a power of two, so using it rounds
// nothing.
std::vector<double> balancing_factors(const NodeSite& site, size_t axis);

}  // namespace ferry::passes
