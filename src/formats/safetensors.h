// The safetensors container: ferry's files and checkpoints, and Hugging Face's weights.
#pragma once

#include "core/byte_reader.h"
#include "core/graph.h"

namespace ferry::formats {

bool looks_like_safetensors(std::string_view start);

// A file's name for an element type, such as "BF16", and the reverse.
std::string_view safetensors_name_of(DType type);
std::optional<DType> safetensors_type_named(std::string_view name);

// A tensor's data, as a file holds them.
std::string_view contents_of(const Tensor& tensor);

// In the order of their data.
using ListedTensors = std::vector<std::pair<std::string, Tensor>>;

// All that comes before the data, which then start at a multiple of 64.
std::string safetensors_start(const Json& metadata, const ListedTensors& tensors);

// Takes the length and the header from the start of a file, and gives the header's JSON text.
std::string_view take_safetensors_header(ByteReader& reader);

// The tensors view `file`. They may be listed in any order, and need not be aligned.
NamedTensors read_safetensors(const Bytes& file);

}  // namespace ferry::formats
