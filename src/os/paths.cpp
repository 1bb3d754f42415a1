#include "os/paths.h"

#include <algorithm>

#include "core/text.h"
#include "os/files.h"
#include "os/system.h"

namespace ferry::os {
namespace {

std::string with_slashes(std::string_view path) {
  std::string plain(path);
  if (this_system() == System::windows) std::replace(plain.begin(), plain.end(), '\\', '/');
  return plain;
}

bool has_drive(std::string_view path) {
  return this_system() == System::windows && path.size() > 1 && path[1] == ':';
}

}  // namespace

std::string folder_of(const std::string& path) {
  const size_t slash = with_slashes(path).rfind('/');
  if (slash == std::string::npos) return ".";
  const bool is_root = slash == (has_drive(path) ? 2 : 0);
  return path.substr(0, is_root ? slash + 1 : slash);
}

std::string file_name_of(const std::string& path) {
  return path.substr(with_slashes(path).rfind('/') + 1);
}

bool may_leave_folder(std::string_view name) {
  const std::string plain = with_slashes(name);
  return starts_with(plain, "/") || has_drive(plain) ||
         cat({"/", plain, "/"}).find("/../") != std::string::npos;
}

bool lies_in(const std::string& real, const std::string& folder) {
  const std::optional<std::string> inside = real_path(folder);
  return inside && starts_with(real, ends_with(*inside, "/") ? *inside : *inside + "/");
}

}  // namespace ferry::os
