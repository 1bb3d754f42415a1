#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ferry {

// CRC-32C (Castagnoli), with the processor's instruction where it has one.
uint32_t crc32c(std::string_view bytes);
uint32_t crc32c_portable(std::string_view bytes);

// The checksum as a file holds it: eight lower-case hexadecimal digits.
std::string crc32c_text(std::string_view bytes);

}  // namespace ferry
