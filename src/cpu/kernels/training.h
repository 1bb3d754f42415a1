// The innermost loops that training adds. All have channels, or columns, across the lanes.
#pragma once

#include "cpu/kernels/kernels.h"

namespace ferry::cpu {

// One output row of a window that slid over a channels-last image, each channel on its own. Its
// gradient is added to that of the image, or of the weights.
struct WindowGradient {
  WindowRow::Kind kind;
  bool for_weights;  // of a weighted_sum
  ops::WindowAxis height;
  ops::WindowAxis width;
  int64_t channels;
  int64_t count;  // of the channels, from those at which the pointers start
  int64_t y = 0;
  const float* gradient = nullptr;  // of that row
  const float* image = nullptr;     // for a maximum, and for the weights' gradient
  const float* weights = nullptr;   // [taps][channels]
  float* target = nullptr;          // laid out as `image`, or as `weights`
};

// Adds each column's (a - a_center) to `sums`, and its (a - a_center) * (b - b_center) to
// `products`. Those two have room for whole vectors.
struct ColumnSums {
  const float* a;
  const float* a_center;
  const float* b;
  const float* b_center;
  int64_t rows;
  int64_t columns;
  int64_t stride;
  float* sums;
  float* products;
};

// y = clamp((x - center) * scale + shift + other * other_scale), on dense rows.
struct ColumnScaling {
  const float* x;
  const float* other;  // may be null
  float* y;
  int64_t rows;
  int64_t columns;
  const float* factors;  // [center, scale, shift, other_scale][columns]
  float low;
  float high;
};

struct TrainingKernels {
  void (*spread_window)(const WindowGradient& row);
  void (*sum_columns)(const ColumnSums& job);
  void (*scale_columns)(const ColumnScaling& job);
  // Copies rows that lie `stride` apart into a panel, whose rows are whole vectors.
  void (*pack_rows)(const float* source, int64_t stride, int64_t rows, int64_t columns,
                    float* panel);
};

}  // namespace ferry::cpu
