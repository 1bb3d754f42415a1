// The innermost float32 loops. Each is written once, in the .inc files, over a small vector type,
// and compiled for each instruction set into a table that is chosen at run time.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "ops/primitive.h"
#include "ops/window.h"
#include "passes/fusion.h"
#include "runtime/weight_update.h"

namespace ferry::cpu {

// Rows of a product whose sums are in registers together.
constexpr int kTileRows = 6;
constexpr int kWidestPanel = 64;  // every set's `panel_columns` divides it

// Some rows times one panel of packed weights. A panel has up to `panel_columns` columns, or one
// vector more.
//
// Term k of row r lies at input[r * input_stride + k]. With tables of offsets, it lies at
// input[row_offsets[r] + term_offsets[k]], which lets a convolution read an image where it is.
struct PanelProduct {
  const float* input = nullptr;
  int64_t input_stride = 0;
  const int64_t* row_offsets = nullptr;
  const int64_t* term_offsets = nullptr;
  int64_t rows = 0;
  int64_t terms = 0;
  int64_t columns = 0;
  const float* weights = nullptr;  // [terms][columns, rounded up to whole vectors]
  float* output = nullptr;
  int64_t output_stride = 0;
  bool adds = false;                // to what `output` holds
  const float* bias = nullptr;      // readable in whole vectors
  const float* residual = nullptr;  // laid out as `output`
  float low = -HUGE_VALF;           // the sums are clamped between these
  float high = HUGE_VALF;
  // To fetch into the cache meanwhile. If null, it is as much as the panel has of what follows it,
  // since weights are packed in the order of their use.
  const float* ahead = nullptr;
  int64_t ahead_floats = 0;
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
  const float* importance;  // how heavily the filters weigh each channel, up to 1
  int64_t lines;            // of output, as are `columns`
  int64_t columns;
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

// Each byte stands for (code - zero) * scale.
struct ByteCoding {
  float scale;
  float zero;
  bool is_signed;
};

// A panel of quantised weights. Each word holds the unsigned codes of several terms of one column.
struct CodedPanel {
  const uint32_t* words;  // [terms * bits / 32][width]
  const float* tables;    // for each block of terms, `width` zero points and then as many scales
  const float* values;    // null, or the number for each code
  int64_t width;          // in whole vectors
  int64_t block;
  int bits;
};

// Kernels clamp as they store. Any other activation takes a pass of its own.
inline std::pair<float, float> clamp_bounds(const passes::Activation& activation) {
  if (activation.kind == passes::Activation::Kind::clamp) return {activation.a, activation.b};
  return {-HUGE_VALF, HUGE_VALF};
}

inline bool is_more_than_clamp(const passes::Activation& activation) {
  return activation.kind > passes::Activation::Kind::clamp;
}

using Arithmetic = ops::Primitive;

// Element i of row r lies at values[r * row_stride + i * step]. The step is 1 or 0.
struct Strip {
  const float* values = nullptr;
  int64_t row_stride = 0;
  int64_t step = 0;
};

// The operands of a primitive, and its result. Rows are taken in order.
struct Sweep {
  Strip operands[3];
  float* output;
  int64_t output_stride;
  int64_t rows;
  int64_t length;
};

struct IntegerKernels;

struct TrainingKernels;

struct Blend;
struct PlaneProduct;

struct Kernels {
  const char* name;
  int lanes;
  int panel_columns;
  const TrainingKernels* training;

  void (*multiply_panel)(const PanelProduct& product);
  void (*spread_patch)(int side, const PatchInput& patch);
  // Whether a patch that has been spread is free of values that would spoil its other windows.
  bool (*is_even_patch)(int side, const PatchInput& patch);
  void (*collect_patch)(int side, const PatchOutput& patch);
  void (*slide_window)(const WindowRow& row);
  // kernels/images.h and kernels/pairs.h say what these take.
  void (*convolve_planes)(const PlaneProduct& product);
  void (*blend_runs)(Blend blend, int64_t first, int64_t last, int64_t length, const float* x,
                     float* y);
  void (*blend_lanes)(Blend blend, int64_t lines, int64_t from, int64_t to, const float* x,
                      float* y);
  void (*join_pairs)(const float* floats, int64_t lines, int64_t width, float* pairs);
  void (*widen_pairs)(const float* pairs, int64_t lines, int64_t width, float* floats);
  void (*activate)(passes::Activation activation, const float* x, float* y, int64_t count);
  void (*sweep)(Arithmetic arithmetic, const Sweep& sweep);
  // The same for one row. Each step is 1, or 0 to repeat one number.
  void (*combine)(Arithmetic arithmetic, const float* a, int64_t a_step, const float* b,
                  int64_t b_step, float* y, int64_t count);
  void (*add_scaled)(const float* x, float factor, float* y, int64_t count);
  void (*softmax)(const float* x, float* y, int64_t runs, int64_t count, bool logarithm);
  void (*standardize)(const float* x, float* y, int64_t count, bool centers, double epsilon);
  double (*sum)(const float* x, int64_t count);
  // The largest for a sign of 1, and the smallest for -1. NaN wins.
  float (*extreme)(const float* x, int64_t count, float sign);
  // Gives three rows: the first, the sum of all rows' differences from it, and that of their
  // squares.
  void (*column_moments)(const float* x, int64_t rows, int64_t columns, float* moments);
  runtime::UpdateKernel update_weights;
  // NaN gets the zero point.
  void (*quantize)(ByteCoding coding, const float* x, uint8_t* codes, int64_t count);
  void (*dequantize)(ByteCoding coding, const uint8_t* codes, float* y, int64_t count);
  // Both of those, for unsigned codes. NaN and infinities stay, and do not count in a range.
  void (*round_to_codes)(ByteCoding coding, const float* x, float* y, int64_t count);
  // False if there was a NaN or an infinity.
  bool (*extend_range)(const float* x, int64_t count, float* low, float* high);
  // Gives terms [first, last) as a panel of floats.
  void (*decode_panel)(const CodedPanel& panel, int64_t first, int64_t last, float* floats);

  // If null, the fastest that the processor has with as many lanes; see cpu/kernels/integers.h.
  const IntegerKernels* integers = nullptr;
};

// Those that this processor can run, fastest first. The last is portable.
std::vector<const Kernels*> usable_kernels();

extern const Kernels kPortableKernels;
#ifdef __x86_64__
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;
#elif defined(__aarch64__)
extern const Kernels kNeonKernels;
#endif

}  // namespace ferry::cpu
