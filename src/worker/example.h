// The example that a .ferry file keeps: one input, and the model's output for it.
#pragma once

#include "runtime/engine.h"

namespace ferry::worker {

// In the order of the graph's inputs.
std::optional<std::vector<Tensor>> kept_inputs(const Model& model);

// The kept inputs if they have these shapes. Otherwise synthetic ones, the same on every machine:
// floats spread over [0, 1), and integers that are 0 or 1.
std::vector<Tensor> example_inputs(const Model& model, const std::vector<Shape>& shapes);

bool has_example_of(const Model& model, const std::vector<Shape>& shapes);

void set_example(Model& model, runtime::Engine& engine, std::vector<Tensor> inputs);

}  // namespace ferry::worker
