#pragma once

#include <cstring>
#include <string_view>

#include "core/error.h"

namespace ferry {

// Takes bytes from the front of a file, and never more than it has.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  size_t left() const { return rest_.size(); }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) {
      fail(ErrorKind::format,
           {"The file is truncated or damaged: a part of it runs past the end."});
    }
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <class T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    return value;
  }

 private:
  std::string_view rest_;
};

}  // namespace ferry
