// Paths as text. Windows has two separators, and roots such as "C:/".
#pragma once

#include <string>
#include <string_view>

namespace ferry::os {

std::string folder_of(const std::string& path);
std::string file_name_of(const std::string& path);

// Whether the name is absolute or has "..", and so may lead out of a folder that it is put after.
bool may_leave_folder(std::string_view name);

}  // namespace ferry::os
