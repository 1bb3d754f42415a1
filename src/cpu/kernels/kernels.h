// The innermost float32 loops. Each is written once, in the .inc files, over a small vector type,
// and compiled for each instruction set into a table that is chosen at run time.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "ops/window.h"
#include "passes/fusion.h"

namespace ferry::cpu {

// Rows of a product that one tile covers.
constexpr int kTileRows = 6;
constexpr int kWidestPanel = 64;  // every set's `panel_columns` divides it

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
  const float* ahead;  // weights to fetch into the cache meanwhile, `ahead_step` for each input
  int64_t ahead_step;
};

// F(4, 3) works at 0, plus and minus each of these, and infinity. They round less than 1 and 2.
constexpr float kNearPoint = 0.707106781F;
constexpr float kFarPoint = 1.414213562F;

// A square patch of a channels-last image, on its way to Winograd's points.
struct PatchInput {
  const float* const* pixels;  // [side][side]
  int64_t channels;
  float* points;
  int64_t point_stride;
};

// The products at those points, on their way back to as many pixels as the image has room for.
struct PatchOutput {
  const float* points;  // readable in whole vectors
  int64_t point_stride;
  int64_t channels;
  const float* bias;
  const float* residual;  // null, or laid out as `output`
  float* output;
  int64_t lines;
  int64_t pixels;
  int64_t line_stride;
  int64_t pixel_stride;
  float low;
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
  float low;  // the results are clamped between these
  float high;
};

// Kernels clamp as they store. Any other activation takes a pass of its own.
inline std::pair<float, float> clamp_bounds(const passes::Activation& activation) {
  if (activation.kind == passes::Activation::Kind::clamp) return {activation.a, activation.b};
  return {-HUGE_VALF, HUGE_VALF};
}

inline bool is_more_than_clamp(const passes::Activation& activation) {
  return activation.kind > passes::Activation::Kind::clamp;
}

enum class Arithmetic { add, subtract, multiply, divide };

struct Kernels {
  const char* name;
  int lanes;
  int panel_columns;

  void (*multiply_tile)(const Tile& tile);
  void (*spread_patch)(int side, const PatchInput& patch);
  void (*collect_patch)(int side, const PatchOutput& patch);
  void (*slide_window)(const WindowRow& row);
  void (*activate)(passes::Activation activation, const float* x, float* y, int64_t count);
  // Each step is 1, or 0 to repeat one number.
  void (*combine)(Arithmetic arithmetic, const float* a, int64_t a_step, const float* b,
                  int64_t b_step, float* y, int64_t count);
  void (*add_scaled)(const float* x, float factor, float* y, int64_t count);
  void (*softmax)(const float* x, float* y, int64_t count, bool logarithm);
  void (*standardize)(const float* x, float* y, int64_t count, bool centers, double epsilon);
  double (*sum)(const float* x, int64_t count);
};

// Those that this processor can run, fastest first. The last is portable.
std::vector<const Kernels*> usable_kernels();

extern const Kernels kPortableKernels;
#ifdef __x86_64__
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;
#endif

}  // namespace ferry::cpu
