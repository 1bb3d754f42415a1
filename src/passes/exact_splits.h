// A tree's answer jumps where a value crosses a threshold, and observed values often lie on one.
// So whatever feeds a split is computed in the type that the model declares, at any precision:
// float64 is not narrowed (Precision::mixed), and the reference path rounds what is float32.
#pragma once

#include "passes/program.h"

namespace ferry::passes {

// The graph must have passed ops::check_support().
bool has_splits(const Graph& graph);

// For each value, whether it is a float on which a split depends.
std::vector<bool> feeds_splits(const Program& program);

}  // namespace ferry::passes
