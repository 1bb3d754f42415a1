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

// Where the system can, memory that is about to be filled then takes far fewer page faults.
void prefer_huge_pages(void* memory, int64_t bytes);

// A file that goes with its last descriptor. On Linux it takes no room in /dev/shm or the temporary
// folder. Elsewhere it lies in the temporary folder, where no other process can open it.
Descriptor create_memory_file(const char* label);

// Gives an I/O error if this process may not write so large a file, even in memory.
void check_file_size_limit(int64_t bytes);

// Gives a memory file its size. On Linux no process can then change that, and on Windows none can
// cut off what is mapped.
void fix_size(const Descriptor& file, int64_t bytes);

// Forbids every further change to a memory file, on Linux. Other systems cannot.
void seal(const Descriptor& file);

Descriptor sealed_copy(const char* label, std::string_view bytes);

}  // namespace ferry::os
