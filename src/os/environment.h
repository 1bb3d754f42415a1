// This process's environment variables.
#pragma once

#include <optional>
#include <string>

namespace ferry::os {

std::optional<std::string> variable(const char* name);
void unset_variable(const char* name);

}  // namespace ferry::os
