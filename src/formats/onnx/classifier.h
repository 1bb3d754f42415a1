// A classifier's labels become its annotations, so that it needs none from the user.
#pragma once

#include "core/graph.h"

namespace ferry::formats::onnx {

// Also declares the list of maps that a ZipMap gives as a matrix. Gives those outputs' names.
std::vector<std::string> adopt_labels(Model& model);

}  // namespace ferry::formats::onnx
