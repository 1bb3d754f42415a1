// Where a model rounds its values to codes, two sound runs can differ: the least change in a value
// may move it by a whole step, and that moves many values in the next layer.
#pragma once

#include "passes/program.h"

namespace ferry::runtime {

// The relative error that this may cause in an answer.
constexpr double kQuantizationNoise = 0.2;

bool quantizes(const Graph& graph);

// `tolerance`, or that noise if the graph has it.
double allowing_for_noise(const Graph& graph, double tolerance);

// That noise if a loop or a branch has it, and otherwise 0. A body's quantisers cannot be pinned.
double noise_in_subgraphs(const Graph& graph);

// Makes each quantiser read a new input of the program, and gives the values that those stand for.
// With another run's values there, both runs round alike.
std::vector<passes::ValueId> pin_quantizers(passes::Program& program);

}  // namespace ferry::runtime
