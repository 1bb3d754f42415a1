// Finding the label and the scores among a classifier's outputs.
#pragma once

#include "core/graph.h"

namespace ferry::ops {

struct Classifier {
  std::vector<std::string> labels;  // in the order of the scores
  std::optional<size_t> label;      // the output that holds one of them for each example
  std::optional<size_t> scores;     // the output that holds their probabilities
};

// Nothing unless the graph has one table of labels. It need not have been checked.
std::optional<Classifier> classifier_in(const Graph& graph);

// The ZipMap that makes each output, or null.
std::vector<const Node*> zip_maps_of(const Graph& graph);

// As text. They name the columns of the matrix that stands for its maps.
std::vector<std::string> keys_of(const Node& zip_map);

}  // namespace ferry::ops
