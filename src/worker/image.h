// Making a model's image: its .ferry bytes, in the memory file that R owns.
#pragma once

#include <optional>

#include "channel/channel.h"

namespace ferry::worker {

// The worker itself and its channel, before any model. The process measures about 4 MB.
constexpr int64_t kBaseMemory = (6 << 20) + channel::Channel::kSharedBytes;

// Reads a file of any format, checks that ferry can run it, then writes and seals the image.
void import_to_image(const std::string& path, std::optional<int64_t> iteration,
                     int64_t memory_limit, const os::Descriptor& image);

}  // namespace ferry::worker
