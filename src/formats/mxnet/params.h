// MXNet's .params file: a list of arrays, then their names.
#pragma once

#include "core/graph.h"

namespace ferry::formats::mxnet {

bool looks_like_params(std::string_view start);

// Names lose their "arg:" or "aux:". In a file without names, arrays are named by position.
// Dense arrays view `bytes`, and sparse ones are made dense.
NamedTensors read_params(const Bytes& bytes);

}  // namespace ferry::formats::mxnet
