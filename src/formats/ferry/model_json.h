// A model as the JSON in a .ferry header. The JSON refers to tensors by key.
#pragma once

#include "core/graph.h"

namespace ferry::formats {

// Adds every tensor of the model to `tensors`.
Json model_to_json(const Model& model, NamedTensors& tensors);

Model model_from_json(const Json& json, const NamedTensors& tensors);

}  // namespace ferry::formats
