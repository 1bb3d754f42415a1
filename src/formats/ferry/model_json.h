// A model as the JSON in a .ferry header. The JSON refers to tensors by key.
#pragma once

#include "core/graph.h"

namespace ferry::formats {

// Adds every tensor of the model to `tensors`.
Json model_to_json(const Model& model, NamedTensors& tensors);

Model model_from_json(const Json& json, const NamedTensors& tensors);

// Whether a list of numbers is kept as a tensor. A forest's lists would not fit in the header.
// Those of an operator that 0.1.0 has stay where it looks for them.
bool is_long_list(const Node& node, const Attribute& attribute);

}  // namespace ferry::formats
