// From a graph that gives a loss to one that also gives its gradients.
#pragma once

#include "passes/rewrite.h"

namespace ferry::passes {

struct Differentiated {
  // Its inputs are the old ones, then the weights that train, then `statistics`. Its outputs are
  // the old ones, then a gradient for each of those weights, then each statistic's new value. It
  // is already simplified, and suits only `input_shapes`.
  Graph graph;
  std::vector<Shape> input_shapes;

  std::vector<std::string> statistics;  // weights of the given graph, which each step renews
  std::vector<bool> is_reached;         // for each weight. If not, its gradient is all zeros
  Tally rewrites;
};

// The first output of `graph` is the loss, a single float, and `trained` names some of its weights.
// It must have plain ports, and must not have been simplified, which would fold those weights.
//
// Each dropout drops elements, by the seed that core/noise.h has when the result is run. A batch
// norm uses the batch's statistics unless all its parameters are frozen. Each running statistic
// must then be a weight that nothing else reads.
//
// No data are touched, so this is quick. One unsupported error lists all the gradients that ferry
// lacks on the way from the weights to the loss.
Differentiated differentiate(Graph graph, const std::vector<Shape>& input_shapes,
                             const std::vector<std::string>& trained);

}  // namespace ferry::passes
