// Temporary files that several of ferry's processes may have open.
#pragma once

#include "os/descriptor.h"

namespace ferry::os {

// For reading and writing. It is made, for this user alone, if it does not exist.
Descriptor open_scratch_file(const std::string& path);

// What this user may still write there.
int64_t free_disk_bytes(const std::string& folder);

}  // namespace ferry::os
