#include "core/crc32c.h"

#include <array>
#include <cstring>

#include "core/progress.h"

namespace ferry {
namespace {

// Entry [n][b] is the remainder of byte b followed by n zero bytes.
using CrcTables = std::array<std::array<uint32_t, 256>, 8>;

CrcTables make_crc_tables() {
  constexpr uint32_t kReflectedPolynomial = 0x82F63B78;
  CrcTables tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit)
        crc = crc >> 1 ^ ((crc & 1) != 0 ? kReflectedPolynomial : 0);
      table[byte] = crc;
    }
  }
  return tables;
}

uint32_t update_by_tables(uint32_t crc, std::string_view bytes) {
  static const CrcTables tables = make_crc_tables();
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), 8);
    word ^= crc;
    crc = 0;
    for (int i = 0; i < 8; ++i) crc ^= tables[7 - i][word >> (8 * i) & 0xFF];
  }
  for (const char byte : bytes)
    crc = crc >> 8 ^ tables[0][(crc ^ static_cast<uint8_t>(byte)) & 0xFF];
  return crc;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) uint32_t update_by_instruction(uint32_t crc,
                                                                 std::string_view bytes) {
  constexpr size_t kLine = 64;
  // The processor does not fetch ahead across a page's end by itself.
  constexpr size_t kAhead = 2048;
  uint64_t state = crc;
  for (; bytes.size() >= kLine; bytes.remove_prefix(kLine)) {
    if (bytes.size() > kAhead) __builtin_prefetch(&bytes[kAhead]);
    for (size_t i = 0; i < kLine; i += 8) {
      uint64_t word = 0;
      std::memcpy(&word, &bytes[i], 8);
      state = __builtin_ia32_crc32di(state, word);
    }
  }
  return update_by_tables(static_cast<uint32_t>(state), bytes);
}
#endif

uint32_t checksum_with(uint32_t (*update)(uint32_t, std::string_view), std::string_view bytes) {
  constexpr size_t kBlock = 8 << 20;
  uint32_t crc = ~0U;
  for (size_t done = 0; done < bytes.size(); done += kBlock) {
    crc = update(crc, bytes.substr(done, kBlock));
    progress::beat();
  }
  return ~crc;
}

}  // namespace

uint32_t crc32c_portable(std::string_view bytes) { return checksum_with(update_by_tables, bytes); }

uint32_t crc32c(std::string_view bytes) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) return checksum_with(update_by_instruction, bytes);
#endif
  return crc32c_portable(bytes);
}

std::string crc32c_text(std::string_view bytes) {
  const uint32_t crc = crc32c(bytes);
  std::string text;
  for (int shift = 28; shift >= 0; shift -= 4) text += "0123456789abcdef"[crc >> shift & 15];
  return text;
}

}  // namespace ferry
