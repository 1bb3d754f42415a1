// The innermost loops of products of bytes. They are written once, in integers.inc, over a
// primitive that adds four products to each lane. Their sums are exact, and wrap as int32 does.
#pragma once

#include "cpu/kernels/kernels.h"

namespace ferry::cpu {

constexpr int64_t kQuad = 4;  // the terms in one word of weights

// Each of a row's bytes stands for (code - zero) * scale.
struct RowCoding {
  float scale;
  int32_t zero;
};

// Some rows of bytes times one panel of signed bytes. A row's terms lie in runs, each of whole
// quads. Run i of row r starts at input[row_offsets[r] + run_offsets[i]].
//
// What has an entry for each column must be readable in whole vectors.
struct IntegerProduct {
  const uint8_t* input;
  const int64_t* row_offsets;
  const int64_t* run_offsets;
  int64_t rows;
  int64_t runs;
  int64_t quads;  // in each run
  const RowCoding* codings;

  int64_t columns = 0;
  const uint32_t* weights = nullptr;        // [runs][quads][columns, rounded up to whole vectors]
  const uint32_t* weight_totals = nullptr;  // of each column, less its zero point each time
  // Whether no two weights that share half a word could, times any bytes, add up past an int16.
  bool has_small_pairs = false;

  // Unless the weights' zero points are all 0: those, and the total of each row's codes.
  const uint32_t* weight_zeros = nullptr;
  const uint32_t* row_totals = nullptr;

  // Without scales, the output is the sums themselves, as int32.
  const float* scales = nullptr;
  const float* bias = nullptr;
  const float* residual = nullptr;  // null, or laid out as `output`
  float low = -HUGE_VALF;           // the results are clamped between these
  float high = HUGE_VALF;
  float* output = nullptr;
  int64_t output_stride = 0;
};

struct IntegerKernels {
  const char* name;
  int lanes;
  int panel_columns;
  int tile_rows;
  bool has_dot_product;  // as one instruction
  bool takes_signed;     // rows

  void (*multiply)(const IntegerProduct& product);
};

// Those that this processor can run, fastest first. The last is portable.
std::vector<const IntegerKernels*> usable_integer_kernels();

const IntegerKernels& integer_kernels_for(const Kernels& kernels);

}  // namespace ferry::cpu
