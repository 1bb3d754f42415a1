// Opening a model file of any format.
#pragma once

#include <optional>
#include <string>

#include "core/graph.h"

namespace ferry::formats {

enum class Format { ferry, onnx, mxnet };

struct Source {
  Format format = Format::ferry;
  std::string path;         // for MXNet, the symbol file
  std::string params_path;  // only for MXNet
};

// Tells formats apart by content. `path` may also be an MXNet checkpoint's prefix.
Source locate(const std::string& path, std::optional<int64_t> iteration);

// Each model that the files may mean, with the likeliest first. Tensors view the mapped files.
std::vector<Model> readings_of(const Source& source);

inline Model read_model(const Source& source) { return readings_of(source).front(); }

}  // namespace ferry::formats
