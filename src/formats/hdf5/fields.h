// What the two halves of the HDF5 reader share.
#pragma once

#include "core/byte_reader.h"

namespace ferry::formats::hdf5 {

constexpr uint64_t kNoAddress = ~uint64_t{0};

// An unsigned little-endian number of at most 8 bytes.
uint64_t take_number(ByteReader& reader, size_t bytes);

// Text up to its first zero byte.
std::string_view before_zero(std::string_view text);

[[noreturn]] void fail_damaged(std::string_view part);
[[noreturn]] void fail_lacking(std::string_view feature);

struct AttributeParts {
  explicit AttributeParts(ByteReader message);

  std::string_view name;
  std::string_view datatype;
  std::string_view dataspace;
  std::string_view data;
  bool has_shared_parts;
};

}  // namespace ferry::formats::hdf5
