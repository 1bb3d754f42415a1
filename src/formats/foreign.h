// Files that people mistake for models that ferry reads.
#pragma once

#include <string>
#include <string_view>

namespace ferry::formats {

// If the thing is known, these give a format error that says what it is and what to do.
void refuse_foreign_file(std::string_view start);
void refuse_foreign_folder(const std::string& path);

}  // namespace ferry::formats
