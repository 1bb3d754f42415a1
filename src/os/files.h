// Files that have names. On Windows those are in UTF-8, and may be of any length.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/descriptor.h"
#include "os/paths.h"

namespace ferry::os {

enum class PathKind { missing, file, folder, other };

PathKind kind_of(const std::string& path);
std::vector<std::string> list_folder(const std::string& path);

// Absolute, with every link followed and "/" as separator; nothing if the path does not exist.
std::optional<std::string> real_path(const std::string& path);

// Whether the real path `real` is below `folder`, which may be reached through links.
bool lies_in(const std::string& real, const std::string& folder);

// Gives a format error for anything but a readable regular file, and never blocks on a pipe.
Descriptor open_regular_file(const std::string& path);

// For the small files of /proc and /sys; empty if the file cannot be read.
std::string read_small_file(const std::string& path);

// Writes `temporary` through `write`, syncs it and renames it to `path`, so that `path` is at
// all times either the old file or the whole new one. Both must be in one folder.
void replace_file(const std::string& path, const std::string& temporary,
                  const std::function<void(const Descriptor&)>& write);

}  // namespace ferry::os
