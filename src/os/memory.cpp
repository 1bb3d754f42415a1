#include "os/memory.h"

namespace ferry::os {

Bytes map_whole(const Descriptor& file) {
  const int64_t size = file.size();
  if (size == 0) return {};
  const Pages pages = map_file(file, size, Access::read);
  return {{pages.get(), static_cast<size_t>(size)}, pages};
}

Descriptor sealed_copy(const char* label, std::string_view bytes) {
  check_file_size_limit(static_cast<int64_t>(bytes.size()));
  Descriptor file = create_memory_file(label);
  file.write_at(0, bytes);
  seal(file);
  return file;
}

}  // namespace ferry::os
