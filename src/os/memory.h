// Mapped memory, and files that live only in memory.
#pragma once

#include <memory>

#include "core/tensor.h"
#include "os/descriptor.h"

namespace ferry::os {

// Page-aligned memory, unmapped with its last owner.
using Pages = std::shared_ptr<char>;

enum class Access { read, shared_write, private_write };

Pages map_file(const Descriptor& file, int64_t bytes, Access access);
Bytes map_whole(const Descriptor& file);

// Zeroed, and given back to the system as soon as it is freed.
Pages allocate_pages(int64_t bytes);

// A file without a name. On Linux it takes no room in /dev/shm or the temporary folder.
Descriptor create_memory_file(const char* label);

// Gives a memory file a size that no process can change, so that mapping it is safe.
void fix_size(const Descriptor& file, int64_t bytes);

// Forbids every further change to a memory file.
void seal(const Descriptor& file);

Descriptor sealed_copy(const char* label, std::string_view bytes);

}  // namespace ferry::os
