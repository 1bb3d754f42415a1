// A training's state as a safetensors file. docs/format.md is its specification.
#pragma once

#include "core/graph.h"
#include "os/descriptor.h"

namespace ferry::training {

struct Checkpoint {
  Json settings = Json::object();  // which must be the same to go on
  Ints seed;
  int64_t step = 0;
  std::string record;    // the caller's own
  NamedTensors tensors;  // of floats
};

void write_checkpoint(const Checkpoint& checkpoint, const os::Descriptor& file);

// The tensors view `bytes`. Gives a format error for a file that is no checkpoint, is damaged, or
// is newer than this ferry.
Checkpoint read_checkpoint(const Bytes& bytes);

// Gives an input error that names the first setting which differs.
void check_settings(const Checkpoint& checkpoint, const Json& settings);

}  // namespace ferry::training
