// What R shows about a model, and needs in order to check data against it.
#pragma once

#include "core/graph.h"

namespace ferry::worker {

Json describe_model(const Model& model, const Graph& simplified);

// One entry for each node. Output shapes are given if `input_shapes` are.
Json describe_layers(const Graph& simplified,
                     const std::optional<std::vector<Shape>>& input_shapes);

}  // namespace ferry::worker
