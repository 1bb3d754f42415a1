#include "formats/source.h"

#include <algorithm>

#include "core/error.h"
#include "os/files.h"
#include "os/memory.h"

namespace ferry::formats {

void Source::log_reading(const std::string& file) const {
  log({"Reading ", quote(os::file_name_of(file)), "."});
}

void Source::refuse_iteration() const {
  if (iteration)
    fail(ErrorKind::input, {"`iteration` applies only to MXNet checkpoints."}, "Leave it out.");
}

Bytes Source::map_file() const {
  refuse_iteration();
  log_reading(path);
  return os::map_whole(os::open_regular_file(path));
}

std::string first_bytes(const std::string& path) {
  const os::Descriptor file = os::open_regular_file(path);
  std::string bytes(std::min<int64_t>(file.size(), 256), '\0');
  file.read_at(0, bytes.data(), static_cast<int64_t>(bytes.size()));
  return bytes;
}

}  // namespace ferry::formats
