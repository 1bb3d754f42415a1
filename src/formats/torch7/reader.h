// Torch7's files, which hold a network of nn's, cudnn's or nngraph's modules. docs/torch7.md says
// what is read.
#pragma once

#include "formats/source.h"
#include "formats/torch7/stream.h"

namespace ferry::formats::torch7 {

// Of `source`, only the example's shape and the log are used.
Model read_network(const Bytes& bytes, const Source& source);

inline Model read_file(const Source& source) { return read_network(source.map_file(), source); }

}  // namespace ferry::formats::torch7
