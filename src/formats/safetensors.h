// The safetensors container, which holds both ferry's files and Hugging Face's weights.
#pragma once

#include "core/byte_reader.h"
#include "core/graph.h"

namespace ferry::formats {

// A file's name for an element type, such as "BF16", and the reverse.
std::string_view safetensors_name_of(DType type);
std::optional<DType> safetensors_type_named(std::string_view name);

// Takes the length and the header from the start of a file, and gives the header's JSON text.
std::string_view take_safetensors_header(ByteReader& reader);

// The tensors view `file`. They may be listed in any order, and need not be aligned.
NamedTensors read_safetensors(const Bytes& file);

}  // namespace ferry::formats
