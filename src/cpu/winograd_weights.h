// A convolution's filters, taken to Winograd's points and packed in panels.
#pragma once

#include <algorithm>

#include "cpu/panels.h"

namespace ferry::cpu {

constexpr int kMostPoints = 36;
constexpr int64_t kChunk = kWidestPanel;  // filters whose products are collected together

// Packed weights lie as they are read: [chunk][point][panel][channel][filter]. Each channel's
// importance follows them.
struct PointWeights {
  int side;
  int64_t channels;
  int64_t filters;
  int64_t lanes;
  int64_t panel_columns;

  // Rounded up, without a division.
  int64_t in_vectors(int64_t count) const { return (count + lanes - 1) & -lanes; }
  int64_t points() const { return int64_t{side} * side; }
  int64_t floats() const { return points() * channels * in_vectors(filters); }
  int64_t columns(int64_t first) const { return std::min(panel_columns, filters - first); }

  // Of the panel that starts with filter `first`.
  int64_t offset(int64_t first, int64_t point) const {
    const int64_t chunk = first / kChunk * kChunk;
    const int64_t width = in_vectors(std::min(kChunk, filters - chunk));
    return (chunk * points() + point * width + first - chunk) * channels;
  }

  void pack(const Filters& source, float* target, ThreadPool& pool) const;
};

}  // namespace ferry::cpu
