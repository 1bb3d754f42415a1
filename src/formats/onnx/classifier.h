// scikit-learn's classifiers end in operators that attach labels. ferry has no strings or maps, so
// the labels become annotations.
#pragma once

#include "core/graph.h"

namespace ferry::formats::onnx {

// `string_tables` are the weights that held strings. Each becomes its positions, counted from 0.
// Gives the names of the outputs that could not have been read as declared, and now can be.
std::vector<std::string> adopt_labels(
    Model& model, std::map<std::string, std::vector<std::string>>& string_tables);

}  // namespace ferry::formats::onnx
