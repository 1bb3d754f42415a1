// Facts that a file does not state, read off its simplified graph.
#pragma once

#include "core/graph.h"

namespace ferry::passes {

// The shape of an input as declared, with sizes filled in where the first layer with weights
// implies them. Other shapes may run too: a dense layer after Flatten takes any with as many
// values.
std::optional<Shape> implied_shape(const Graph& graph, const Port& input);

// For a model with one input whose last two sizes are open: the sides of square images that run,
// as text ("28 to 31"), or "" if none is found.
std::string square_sides_that_run(const Graph& graph, const Shape& pattern);

}  // namespace ferry::passes
