// Undoing deflate, the compression of RFC 1951.
#pragma once

#include "core/tensor.h"

namespace ferry::formats::zip {

// Gives a format error unless the stream holds exactly `size` bytes.
Bytes inflate(std::string_view packed, uint64_t size);

}  // namespace ferry::formats::zip
