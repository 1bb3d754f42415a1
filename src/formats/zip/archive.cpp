#include "formats/zip/archive.h"

#include <algorithm>
#include <array>

#include "core/byte_reader.h"
#include "core/progress.h"
#include "formats/zip/inflate.h"

namespace ferry::formats::zip {
namespace {

constexpr std::string_view kFileMark = "PK\x03\x04";
constexpr std::string_view kEntryMark = "PK\x01\x02";
constexpr std::string_view kEndMark = "PK\x05\x06";
constexpr std::string_view kWideEndMark = "PK\x06\x06";
constexpr std::string_view kLocatorMark = "PK\x06\x07";

// A field with this value is given in 64 bits elsewhere.
constexpr uint32_t kWidened = 0xFFFFFFFF;

[[noreturn]] void fail_damaged() {
  fail(ErrorKind::format, {"The ZIP archive is truncated or damaged."});
}

ByteReader record_at(std::string_view bytes, uint64_t offset, std::string_view mark) {
  ByteReader record(bytes);
  record.take(offset);
  if (record.take(mark.size()) != mark) fail_damaged();
  return record;
}

struct Directory {
  uint64_t entries;
  uint64_t offset;
};

// The record that ends the archive may be followed by a comment.
Directory find_directory(std::string_view bytes) {
  constexpr size_t kEndSize = 22;
  constexpr size_t kLongestComment = 0xFFFF;
  constexpr size_t kLocatorSize = 20;
  if (bytes.size() < kEndSize) fail_damaged();
  const size_t tail = bytes.size() - std::min(bytes.size(), kEndSize + kLongestComment);
  const size_t found = bytes.substr(tail).rfind(kEndMark, bytes.size() - tail - kEndSize);
  if (found == std::string_view::npos) fail_damaged();
  const size_t end = tail + found;
  if (end >= kLocatorSize && starts_with(bytes.substr(end - kLocatorSize), kLocatorMark)) {
    ByteReader locator = record_at(bytes, end - kLocatorSize, kLocatorMark);
    locator.take(4);
    ByteReader record = record_at(bytes, locator.read<uint64_t>(), kWideEndMark);
    record.take(28);  // versions and disks
    const auto entries = record.read<uint64_t>();
    record.take(8);
    return {entries, record.read<uint64_t>()};
  }
  ByteReader record = record_at(bytes, end, kEndMark);
  record.take(6);  // disks
  const auto entries = record.read<uint16_t>();
  record.take(4);
  return {entries, record.read<uint32_t>()};
}

// The extra field that has an entry's 64-bit values, or nothing.
ByteReader wide_values(ByteReader extras) {
  while (extras.left() >= 4) {
    const auto id = extras.read<uint16_t>();
    const std::string_view field = extras.take(extras.read<uint16_t>());
    if (id == 1) return ByteReader(field);
  }
  return ByteReader("");
}

// Table k has the remainder of each byte with k zero bytes after it, so a step takes 8 bytes.
uint32_t crc32(std::string_view bytes) {
  static const auto tables = [] {
    std::array<std::array<uint32_t, 256>, 8> all{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (auto& table : all) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0xEDB88320U : 0);
        table[byte] = crc;
      }
    }
    return all;
  }();
  uint32_t crc = ~0U;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), 8);
    word ^= std::exchange(crc, 0);
    for (int i = 0; i < 8; ++i) crc ^= tables[7 - i][(word >> (8 * i)) & 0xFF];
    if (bytes.size() % (1 << 20) < 8) progress::beat();
  }
  for (const char byte : bytes) crc = (crc >> 8) ^ tables[0][(crc ^ byte) & 0xFF];
  return ~crc;
}

}  // namespace

bool looks_like_archive(std::string_view start) { return starts_with(start, kFileMark); }

// Sizes are taken from the directory, since a file's own header may leave them out.
Archive::Archive(Bytes bytes) : bytes_(std::move(bytes)) {
  const Directory directory = find_directory(bytes_.view);
  if (directory.entries > kMostEntries)
    fail(ErrorKind::format, {"The ZIP archive is past the limit of ", kMostEntries, " files."});
  ByteReader list = record_at(bytes_.view, directory.offset, "");
  for (uint64_t i = 0; i < directory.entries; ++i) {
    if (list.take(4) != kEntryMark) fail_damaged();
    Entry entry{};
    list.take(4);  // versions
    entry.flags = list.read<uint16_t>();
    entry.method = list.read<uint16_t>();
    list.take(4);  // the time
    entry.checksum = list.read<uint32_t>();
    entry.packed_size = list.read<uint32_t>();
    entry.size = list.read<uint32_t>();
    ByteReader lengths(list.take(6));
    list.take(8);  // the disk, and permissions
    entry.offset = list.read<uint32_t>();
    std::string name(list.take(lengths.read<uint16_t>()));
    ByteReader wide = wide_values(ByteReader(list.take(lengths.read<uint16_t>())));
    list.take(lengths.read<uint16_t>());  // a comment
    for (uint64_t* field : {&entry.size, &entry.packed_size, &entry.offset}) {
      if (*field == kWidened) *field = wide.read<uint64_t>();
    }
    std::replace(name.begin(), name.end(), '\\', '/');
    entries_[name] = entry;
  }
}

std::vector<std::string> Archive::names() const {
  std::vector<std::string> all;
  all.reserve(entries_.size());
  for (const auto& entry : entries_) all.push_back(entry.first);
  return all;
}

Bytes Archive::read(const std::string& name, uint64_t most_bytes) {
  constexpr uint16_t kStored = 0;
  constexpr uint16_t kDeflated = 8;
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail(ErrorKind::format, {"The archive lacks ", quote(name), "."});
  const Entry& entry = found->second;
  if ((entry.method == kStored ? entry.packed_size : entry.size) > most_bytes) {
    fail(ErrorKind::format, {"The archive's ", quote(name), " is past the limit of ",
                             format_bytes(static_cast<int64_t>(most_bytes)), "."});
  }
  const bool is_encrypted = (entry.flags & 1) != 0;
  if (is_encrypted || (entry.method != kStored && entry.method != kDeflated)) {
    fail(ErrorKind::unsupported,
         {"The archive's ", quote(name), " is ",
          is_encrypted ? "encrypted." : "compressed by another method than deflate."},
         "Unpack the archive, and load the folder.");
  }
  ByteReader file = record_at(bytes_.view, entry.offset, kFileMark);
  file.take(22);
  const size_t name_length = file.read<uint16_t>();
  file.take(name_length + file.read<uint16_t>());
  Bytes contents{file.take(entry.packed_size), bytes_.owner};
  if (entry.method == kDeflated) {
    if (entry.size > kMostInflatedBytes - inflated_) {
      fail(ErrorKind::format,
           {"The archive inflates past the limit of ", format_bytes(kMostInflatedBytes), "."},
           "Unpack the archive, and load the folder.");
    }
    inflated_ += entry.size;
    contents = inflate(contents.view, entry.size);
  }
  if (crc32(contents.view) != entry.checksum)
    fail(ErrorKind::format, {"The archive's ", quote(name), " is damaged: its checksum is wrong."});
  return contents;
}

}  // namespace ferry::formats::zip
