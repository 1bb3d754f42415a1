// Comparing two engines of one graph, layer by layer.
#pragma once

#include "runtime/engine.h"

namespace ferry::runtime {

struct LayerError {
  Layer layer;
  double error;  // relative, and including what earlier layers passed on
};

// The largest relative error among outputs.
double largest_error(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected);

// The layers are `tested`'s own, so what it fuses stays fused. The quantisers of both
// get `tested`'s values.
std::vector<LayerError> compare_layers(Engine& tested, Engine& trusted,
                                       const std::vector<Tensor>& inputs);

}  // namespace ferry::runtime
