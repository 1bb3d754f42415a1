// An MXNet checkpoint is a pair of files: PREFIX-symbol.json and PREFIX-NNNN.params.
#pragma once

#include "formats/source.h"

namespace ferry::formats::mxnet {

struct Checkpoint {
  std::string symbol_path;
  std::string params_path;
};

// Either file of the pair.
bool looks_like_checkpoint(std::string_view start);
bool is_prefix(const std::string& path);

// `path` is either file, or their prefix. Without an iteration, this takes the one that a .params
// path names, or else the highest.
Checkpoint locate(const std::string& path, std::optional<int64_t> iteration);

Model read_checkpoint(const Source& source);

// For a model that R holds in memory: the symbol's text, and the arrays of its .params file.
Model read_held_symbol(const Json& symbol, const NamedTensors& params, const Source& source);

}  // namespace ferry::formats::mxnet
