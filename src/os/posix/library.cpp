#include "os/library.h"

#include <dlfcn.h>

#include "core/error.h"

namespace ferry::os {

bool has_library(const std::string& name) {
  void* library = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library != nullptr) ::dlclose(library);
  return library != nullptr;
}

void* find_symbol(const std::string& library, const char* symbol) {
  void* opened = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* found = opened != nullptr ? ::dlsym(opened, symbol) : nullptr;
  if (found != nullptr) return found;
  const char* cause = ::dlerror();
  fail(ErrorKind::device, {printable(cause != nullptr ? cause : library)});
}

}  // namespace ferry::os
