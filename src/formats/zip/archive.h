// ZIP archives, as PKWARE's APPNOTE.TXT describes them: stored or deflated files, with Zip64.
#pragma once

#include <map>

#include "core/tensor.h"

namespace ferry::formats::zip {

constexpr uint64_t kMostEntries = 100'000;

// Of all the files that are inflated. Stored files are read where they lie, and have no limit.
constexpr uint64_t kMostInflatedBytes = uint64_t{4} << 30;

bool looks_like_archive(std::string_view start);

class Archive {
 public:
  explicit Archive(Bytes bytes);

  // In order, and with "/" between folders.
  std::vector<std::string> names() const;

  // Checks the file against its checksum. One past `most_bytes` is refused before it is inflated.
  Bytes read(const std::string& name, uint64_t most_bytes = UINT64_MAX);

 private:
  struct Entry {
    uint16_t flags;
    uint16_t method;
    uint32_t checksum;
    uint64_t packed_size;
    uint64_t size;
    uint64_t offset;
  };

  Bytes bytes_;
  std::map<std::string, Entry> entries_;
  uint64_t inflated_ = 0;
};

}  // namespace ferry::formats::zip
