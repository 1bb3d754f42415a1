#pragma once

#include <cstdint>

namespace ferry {

// Number `index` of the SplitMix64 sequence that starts at `key` (Steele, Lea and Flood, 2014).
inline uint64_t mixed(uint64_t key, int64_t index) {
  uint64_t bits = key + (static_cast<uint64_t>(index) + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace ferry
