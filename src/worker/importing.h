// Turning a source into the model's .ferry bytes, in the memory file that R owns.
#pragma once

#include "channel/link.h"

namespace ferry::worker {

// The worker itself and its channel, before any model. The process measures about 4 MB.
constexpr int64_t kBaseMemory = (6 << 20) + channel::Channel::kSharedBytes;

// Reads the model that `source` describes, checks that ferry can run it, then writes and seals the
// file. A source has a `path`, or else `arrays` on the stream with a description of its layers.
void import_model(const Json& source, channel::Link& link, int64_t memory_limit,
                  const os::Descriptor& model_file);

}  // namespace ferry::worker
