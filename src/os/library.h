// Shared libraries that are opened at run time.
#pragma once

#include <string>

namespace ferry::os {

// Whether the loader can open the library. It is closed again.
bool has_library(const std::string& name);

// Gives a device error with the loader's words. The library stays open for good.
void* find_symbol(const std::string& library, const char* symbol);

}  // namespace ferry::os
