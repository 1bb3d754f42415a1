#include "os/library.h"

#include "os/windows/win32.h"

namespace ferry::os {

bool has_library(const std::string& name) {
  HMODULE library = ::LoadLibraryExW(widen(name).c_str(), nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
  if (library != nullptr) ::FreeLibrary(library);
  return library != nullptr;
}

void* find_symbol(const std::string& library, const char* symbol) {
  HMODULE opened = ::LoadLibraryW(system_path(library).c_str());
  const FARPROC found = opened != nullptr ? ::GetProcAddress(opened, symbol) : nullptr;
  if (found != nullptr) return reinterpret_cast<void*>(found);
  const std::string cause = error_text(::GetLastError());
  fail(ErrorKind::device, {printable(library), ": ", cause});
}

}  // namespace ferry::os
