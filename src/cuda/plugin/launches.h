// What the worker can launch on a GPU that api.h has opened. Any change needs a new version there.
//
// Pointers are device addresses. Sizes and strides count elements. Floats are float32.
#pragma once

#include "api.h"

// NOLINTBEGIN(modernize-use-using)
#ifdef __cplusplus
extern "C" {
#endif

enum { FERRY_MOST_AXES = 8 };

// x, y and z are the operands; a and b are settings.
typedef enum {
  FERRY_COPY,
  FERRY_CLAMP,         // between a and b
  FERRY_LEAKY,         // slope a below zero
  FERRY_HARD_SIGMOID,  // a * x + b, between 0 and 1
  FERRY_HARD_SWISH,
  FERRY_SIGMOID,
  FERRY_TANH,
  FERRY_ADD,
  FERRY_SUBTRACT,
  FERRY_MULTIPLY,
  FERRY_DIVIDE,
  FERRY_MULTIPLY_ADD,  // x * y + z
  FERRY_MAXIMUM,
  FERRY_MINIMUM,
  FERRY_PRELU,
  FERRY_POWER,
  FERRY_EQUAL,
  FERRY_UNEQUAL,
  FERRY_LESS,
  FERRY_LESS_OR_EQUAL,
  FERRY_GREATER,
  FERRY_GREATER_OR_EQUAL,
  FERRY_WHERE,
  FERRY_ABS,
  FERRY_NEGATE,
  FERRY_RECIPROCAL,
  FERRY_SQUARE,
  FERRY_SQRT,
  FERRY_EXP,
  FERRY_LOG,
  FERRY_ERF,
  FERRY_SIN,
  FERRY_COS,
  FERRY_FLOOR,
  FERRY_CEIL,
  FERRY_ELU,  // b * (x, or a * expm1(x) below zero)
  FERRY_SOFTPLUS,
  FERRY_SOFTSIGN,
  FERRY_MISH,
  FERRY_SWISH,  // x * sigmoid(a * x)
  FERRY_GELU,
  FERRY_GELU_TANH
} FerryOperation;

typedef struct {
  FerryOperation operation;
  float a;
  float b;
} FerryFunction;

// A uint64 is given as an int64.
typedef enum {
  FERRY_FLOAT32,
  FERRY_BOOL,
  FERRY_INT8,
  FERRY_UINT8,
  FERRY_INT16,
  FERRY_UINT16,
  FERRY_INT32,
  FERRY_UINT32,
  FERRY_INT64
} FerryType;

typedef struct {
  void* data;  // null for a single number, which is given as both `real` and `whole`
  FerryType type;
  float real;
  int64_t whole;
  int64_t strides[FERRY_MOST_AXES];
} FerryOperand;

// Applies a function over strided operands. It computes in int64 if no operand is a float, and
// then wraps to the type of `output`.
typedef struct {
  FerryFunction function;
  int rank;  // at least 1; neighbouring threads move along the last axis
  int64_t sizes[FERRY_MOST_AXES];
  FerryOperand inputs[3];
  FerryOperand output;
} FerryMap;

// activation(x * scale + shift + residual), with channels last. Only the residual may be null.
typedef struct {
  const float* scale;
  const float* shift;
  const float* residual;
  FerryFunction activation;
} FerryEpilogue;

// `y` may be `x`.
typedef struct {
  const float* x;
  float* y;
  int64_t rows;
  int64_t channels;
  FerryEpilogue epilogue;
} FerryFinish;

typedef struct {
  int64_t input, output, kernel, stride, dilation, pad_before, pad_after;
} FerryAxis;

typedef enum {
  FERRY_WINDOW_UNFOLD,     // y is pixel x group x tap x channel of the group
  FERRY_WINDOW_DEPTHWISE,  // weights are tap x channel; applies the epilogue
  FERRY_WINDOW_MAXIMUM,
  FERRY_WINDOW_MEAN,
  FERRY_WINDOW_MEAN_WITH_PADDING
} FerryWindowKind;

// Slides a window over images with channels last. Output pixels are counted through the batch,
// and `y` begins at `first_pixel`.
typedef struct {
  FerryWindowKind kind;
  const float* x;
  float* y;
  int64_t first_pixel, pixels, channels, groups;
  FerryAxis height, width;
  const float* weights;
  FerryEpilogue epilogue;
} FerryWindow;

typedef enum {
  FERRY_STRAND_SUM,
  FERRY_STRAND_MEAN,
  FERRY_STRAND_MAXIMUM,
  FERRY_STRAND_MINIMUM,
  FERRY_STRAND_L1,
  FERRY_STRAND_L2,
  FERRY_STRAND_SUM_OF_SQUARES,
  // These keep the strand's length.
  FERRY_STRAND_SOFTMAX,
  FERRY_STRAND_LOG_SOFTMAX,
  FERRY_STRAND_STANDARDIZE,
  FERRY_STRAND_ROOT_MEAN_SQUARE
} FerryStrandKind;

// Works along the middle of outer x length x inner.
typedef struct {
  FerryStrandKind kind;
  const float* x;
  float* y;
  int64_t outer, length, inner;
  float epsilon;
  const float* scale;  // for the last two kinds: null, or one for each position in the strand
  const float* shift;
} FerryStrands;

// Takes outer x length x inner to outer x output x inner, by a table of `taps` sources and weights
// for each output position. A first source of -1 gives `fill`.
typedef struct {
  const float* x;
  float* y;
  int64_t outer, length, output, inner, taps;
  const int64_t* sources;
  const float* weights;
  float fill;
} FerryResample;

// The first index that was outside its table. `step` is 0 until then.
typedef struct {
  unsigned long long step;
  int64_t index;
  int64_t length;
} FerryBadIndex;

// Takes outer x length x inner to outer x count x inner. Elements of any type move as bytes, which
// `inner` counts.
typedef struct {
  const char* x;
  char* y;
  int64_t outer, length, count, inner;
  const void* indices;
  FerryType index_type;
  FerryBadIndex* bad;
  unsigned long long step;
} FerryGather;

// Row-major matrices, or the transposes of such.
typedef struct {
  float* data;
  int transposed;
  int64_t row_stride;
  int64_t batch_stride;
} FerryMatrices;

// c = alpha a b, `batch` times. Sizes and row strides must fit in 32 bits.
typedef struct {
  int64_t m, n, k, batch;
  float alpha;
  int tf32;
  FerryMatrices a, b, c;
} FerryProduct;

struct FerryKernels {
  FerryOutcome (*map)(FerryContext* context, const FerryMap* map);
  FerryOutcome (*finish)(FerryContext* context, const FerryFinish* finish);
  FerryOutcome (*window)(FerryContext* context, const FerryWindow* window);
  FerryOutcome (*strands)(FerryContext* context, const FerryStrands* strands);
  FerryOutcome (*resample)(FerryContext* context, const FerryResample* resample);
  FerryOutcome (*gather)(FerryContext* context, const FerryGather* gather);
  FerryOutcome (*multiply)(FerryContext* context, const FerryProduct* product);
};

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using)
