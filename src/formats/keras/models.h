// From a model's layers, with their weights, to a graph.
#pragma once

#include "formats/keras/layer.h"
#include "formats/keras/release.h"

namespace ferry::formats::keras {

// `example` is the shape of one example, for a model whose file does not give it.
Graph build_graph(const Layer& model, Release release, const std::optional<Shape>& example);

}  // namespace ferry::formats::keras
