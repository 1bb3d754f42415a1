#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "core/error.h"

namespace ferry::os {

// Owns a file descriptor, or on Windows a handle, which also fits in 32 bits.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  // The one that this process was started with as `number`; see Child.
  static Descriptor inherited(int number);

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

  int64_t size() const;

  // These leave the file position alone, since forked processes share it.
  void read_at(int64_t offset, void* target, int64_t bytes) const;
  void write_at(int64_t offset, std::string_view bytes) const;

 private:
  int fd_ = -1;
};

// For a child that is to write to the same log.
Descriptor duplicate_error_stream();

// Reports the system's last error. Lack of memory is a memory error, whatever `kind` is.
[[noreturn]] void fail_system(ErrorKind kind, std::string_view action);

}  // namespace ferry::os
