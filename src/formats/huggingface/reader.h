// Reading a folder that transformers or sentence-transformers wrote.
#pragma once

#include "formats/huggingface/folder.h"

namespace ferry::formats::huggingface {

bool is_model_folder(const std::string& path);

// Builds the model from config.json and safetensors. Failing that, it takes the folder's ONNX file.
Model read_folder(const Source& source);

// The first of those two ways.
Model build_model(const Folder& folder);

}  // namespace ferry::formats::huggingface
