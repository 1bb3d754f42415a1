// The innermost float32 loops. Each is written once, in the .inc files, over a small vector type,
// and compiled for each instruction set into a table that is chosen at run time.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/window.h"
#include "passes/fusion.h"

namespace ferry::cpu {

// Rows of a product that one tile covers.
constexpr int kTileRows = 6;

// One tile of a product: up to kTileRows rows by one panel of packed weights.
//
// A row's inputs come in `runs` pieces of `length` floats, each from a pointer of its own. That
// lets a convolution read an image where it lies, one run for each tap.
struct Tile {
  const float* const* inputs;  // [runs][kTileRows]
  int64_t input_offset;        // added to every pointer
  int64_t runs;
  int64_t length;
  const float* weights;   // [runs * length][columns, rounded up to whole vectors]
  const float* bias;      // added to the sums; null to add what `output` holds instead
  const float* residual;  // null, or added at the end; laid out as `output`
  float* output;
  int64_t output_stride;
  int rows;
  int columns;
  float low;  // the sums are clamped between these
  float high;
};

// One output row of a window that slides over a channels-last image, each channel on its own.
struct WindowRow {
  enum class Kind { weighted_sum, maximum, mean, mean_with_padding };

  Kind kind;
  ops::WindowAxis height;
  ops::WindowAxis width;
  int64_t channels;
  const float* image;
  int64_t y;
  const float* weights;  // for weighted_sum: [taps][channels], and one bias for each channel
  const float* bias;
  float* output;
};

enum class Arithmetic { add, subtract, multiply, divide };

struct Kernels {
  const char* name;
  int lanes;
  int panel_columns;

  void (*multiply_tile)(const Tile& tile);
  void (*slide_window)(const WindowRow& row);
  void (*activate)(passes::Activation activation, const float* x, float* y, int64_t count);
  // Each step is 1, or 0 to repeat one number.
  void (*combine)(Arithmetic arithmetic, const float* a, int64_t a_step, const float* b,
                  int64_t b_step, float* y, int64_t count);
  void (*softmax)(const float* x, float* y, int64_t count, bool logarithm);
};

// Those that this processor can run, fastest first. The last is portable.
std::vector<const Kernels*> usable_kernels();

extern const Kernels kPortableKernels;
#ifdef __x86_64__
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;
#endif

}  // namespace ferry::cpu
