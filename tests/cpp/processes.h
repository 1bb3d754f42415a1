// What tests do to processes that they started. posix/ and windows/ each have a version.
#pragma once

#include <cstdint>

namespace ferry::test {

// Stops all its threads, as a hang would.
void freeze(int pid);

// Gives it a segmentation fault, or an access violation.
void crash(int pid);

// Ends that one process, which gets no chance to clean up.
void destroy(int pid);

// One that has ended, and has not yet been reaped, is not alive.
bool is_alive(int pid);

// For this process. Null unsets it.
void set_variable(const char* name, const char* value);

// Of this process.
int64_t count_descriptors();

}  // namespace ferry::test
