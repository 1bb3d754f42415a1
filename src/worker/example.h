// The example that a .ferry file keeps: one input, and the reference path's output for it.
#pragma once

#include "runtime/engine.h"

namespace ferry::worker {

bool has_example_of(const Model& model, const std::vector<Shape>& input_shapes);

// The same on every machine: floats spread over [0, 1), and integers that are 0 or 1.
std::vector<Tensor> synthetic_inputs(const Graph& graph, const std::vector<Shape>& shapes);

void set_example(Model& model, runtime::Engine& reference, std::vector<Tensor> inputs);

}  // namespace ferry::worker
