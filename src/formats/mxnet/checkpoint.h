// An MXNet checkpoint is a pair of files: PREFIX-symbol.json and PREFIX-NNNN.params.
#pragma once

#include "formats/load.h"

namespace ferry::formats::mxnet {

bool looks_like_symbol(std::string_view start);
bool is_prefix(const std::string& path);

// Without an iteration, these take the highest, or the one that a .params path names.
Source locate_by_prefix(const std::string& prefix, std::optional<int64_t> iteration);
Source locate_by_symbol(const std::string& path, std::optional<int64_t> iteration);
Source locate_by_params(const std::string& path, std::optional<int64_t> iteration);

std::vector<Model> read_checkpoint(const Source& source);

}  // namespace ferry::formats::mxnet
