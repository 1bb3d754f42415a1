// Bounds on what a file may ask for, far above real models. docs/guard.md lists them.
#pragma once

#include <cstdint>

namespace ferry::limits {

constexpr int64_t kNodes = 1'000'000;  // also weights, inputs and outputs
constexpr int64_t kRank = 32;
constexpr int kGraphNesting = 16;
constexpr int kJsonNesting = 128;
constexpr int64_t kJsonValues = 20'000'000;
constexpr int64_t kHeaderBytes = 100'000'000;  // safetensors' own limit

// Sizes in bytes, and sums of a million of them, then stay far from overflow.
constexpr int64_t kElements = int64_t{1} << 38;

// A window's size, stride, dilation or padding.
constexpr int64_t kWindow = int64_t{1} << 20;

}  // namespace ferry::limits
