// Cutting a model short, so that one of its layers gives the output.
#pragma once

#include "core/graph.h"

namespace ferry::passes {

// The graph up to the layer of this name. With no name, up to what the last dense layer receives,
// as a matrix where its sizes allow. `simplified` is the same graph after simplify().
//
// Each of the `trials` has shapes that suit the graph. A size of the new output is declared open if
// it differs between them. With none, some are guessed.
Graph cut_graph(const Graph& graph, const Graph& simplified,
                const std::optional<std::string>& layer, std::vector<std::vector<Shape>> trials);

}  // namespace ferry::passes
