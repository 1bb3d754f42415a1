// Files that people mistake for models that ferry reads.
#pragma once

#include "formats/source.h"

namespace ferry::formats {

bool looks_foreign(std::string_view start);

// These give a format error that says what the thing is and what to do. A folder that is not
// recognised gives none.
[[noreturn]] Model refuse_foreign_file(const Source& source);
void refuse_foreign_folder(const std::string& path);

}  // namespace ferry::formats
