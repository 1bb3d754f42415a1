#pragma once

#include "core/graph.h"

namespace ferry::formats::onnx {

bool looks_like_model(std::string_view start);

// The model's tensors view `bytes`, and external data files in `folder`.
Model read_model(const Bytes& bytes, const std::string& folder);

}  // namespace ferry::formats::onnx
