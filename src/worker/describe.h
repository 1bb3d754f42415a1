// What R shows about a model, and needs in order to check data against it.
#pragma once

#include "passes/rewrite.h"
#include "runtime/engine.h"

namespace ferry::worker {

Json describe_model(const Model& model, const Graph& simplified);

// One entry for each node. Output shapes are given if `input_shapes` are.
Json describe_layers(const Graph& simplified,
                     const std::optional<std::vector<Shape>>& input_shapes);

// One entry for each rewrite that fired: those that `simplified` the engine's graph, and if
// `input_shapes` are given, those that fuse its plan for them.
Json describe_rewrites(passes::Tally simplified, runtime::Engine& engine,
                       const std::optional<std::vector<Shape>>& input_shapes);

Json describe_tally(passes::Tally fired);

}  // namespace ferry::worker
