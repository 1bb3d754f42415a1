// Giving a model of floats int8 weights and products.
#pragma once

#include "core/graph.h"

namespace ferry::passes {

// Whether any layer reads, makes or multiplies codes.
bool is_quantized(const Graph& graph);

// Nothing if no layer is worth it. The inputs and outputs stay as they are.
std::optional<Graph> quantize(Graph graph);

}  // namespace ferry::passes
