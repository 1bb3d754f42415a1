// scikit-learn's classifiers end in operators that attach labels. ferry has no strings or maps, so
// the labels become annotations.
#pragma once

#include "core/graph.h"

namespace ferry::formats::onnx {

// A table of strings becomes its positions, counted from 0.
// Gives the names of the outputs that could not have been read as declared, and now can be.
std::vector<std::string> adopt_labels(Model& model);

}  // namespace ferry::formats::onnx
