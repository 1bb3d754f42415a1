#include "os/environment.h"

#include <cstdlib>

namespace ferry::os {

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

void unset_variable(const char* name) { ::unsetenv(name); }

}  // namespace ferry::os
