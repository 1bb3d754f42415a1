#pragma once

#include "formats/source.h"

namespace ferry::formats::onnx {

bool looks_like_model(std::string_view start);

// The model's tensors view `bytes`, and external data files, which are named from `folder`. After
// links are followed, these must lie in `folder` or in `target_folder`, which is where the model's
// own file lies if that is a link too.
Model read_model(const Bytes& bytes, const std::string& folder,
                 const std::string& target_folder = {});

Model read_file(const Source& source);

}  // namespace ferry::formats::onnx
