// Undoing what exporters do to a network, which is harmless only while its weights stay the same.
#pragma once

#include "core/graph.h"

namespace ferry::training {

// The model's graph, as its framework had it:
// - Weights that were merged because they were equal are apart again.
// - An output layer that got a transposed copy of an embedding is tied to that again.
// - Batch norm and dropout that were exported in training mode do what they do in prediction.
Graph as_authored(const Model& model);

}  // namespace ferry::training
