// What the worker can launch on a GPU that api.h has opened. Any change needs a new version there.
//
// Pointers are device addresses. Sizes and strides count elements. Floats are float32, and
// halves are IEEE's 16-bit floats.
#pragma once

#include "api.h"

// NOLINTBEGIN(modernize-use-using)
#ifdef __cplusplus
extern "C" {
#endif

enum { FERRY_MOST_AXES = 8 };

typedef enum {
  FERRY_BAD_INDEX,   // `whole` is outside a table of `length`
  FERRY_BAD_LENGTH,  // no sequence can have `whole` steps
  FERRY_TOO_LARGE,   // `real` is finite, and would not be as a half
  FERRY_TOO_SMALL    // as halves, none of a tensor's numbers would keep their precision
} FerryMisfitKind;

// The first number in a run that a kernel could not take. `step` is 0 until then.
typedef struct {
  unsigned long long step;
  FerryMisfitKind kind;
  float real;
  int64_t whole;
  int64_t length;
} FerryMisfit;

typedef struct {
  FerryMisfit* first;
  unsigned long long step;
} FerryReporter;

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
  FERRY_ROUND,  // a half goes to the even number
  FERRY_ELU,    // b * (x, or a * expm1(x) below zero)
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

// What a narrowing has met: its step if any number was tiny but not 0, and 1 if any was larger.
typedef struct {
  uint32_t tiny_in;
  uint32_t has_larger;
} FerryRange;

// A copy from floats in memory, whose output is really halves. `range` must start as zeros.
typedef struct {
  FerryMap copy;
  FerryRange* range;
  FerryReporter reporter;
} FerryNarrowing;

// Reports a narrowing that met only tiny numbers.
typedef struct {
  const FerryRange* ranges;
  int64_t count;
  FerryMisfit* misfit;
} FerryRangeCheck;

// A chain is passed to its kernel by value, and so must stay under CUDA's 4 KiB.
enum { FERRY_CHAIN_OPERANDS = 12, FERRY_CHAIN_INSTRUCTIONS = 64, FERRY_CHAIN_SLOTS = 16 };

typedef enum {
  FERRY_LOAD,    // operand number `from[0]` into the slot
  FERRY_NUMBER,  // the function's `a`
  FERRY_APPLY,   // the function, to the slots `from`
  FERRY_STORE    // the slot into operand number `from[0]`
} FerryInstructionKind;

typedef struct {
  FerryFunction function;
  uint8_t kind;
  uint8_t slot;
  uint8_t from[3];
} FerryInstruction;

// A small program that runs for each element, with a float in each slot.
typedef struct {
  int rank;  // as for a map
  int64_t sizes[FERRY_MOST_AXES];
  FerryOperand operands[FERRY_CHAIN_OPERANDS];
  int length;
  FerryInstruction instructions[FERRY_CHAIN_INSTRUCTIONS];
} FerryChain;

// activation(x * scale + shift + residual), with channels last. Any of the three may be null.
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

enum { FERRY_PIXELS_IN_PART = 256 };

typedef enum {
  FERRY_WINDOW_UNFOLD,     // y is pixel x group x tap x channel of the group
  FERRY_WINDOW_DEPTHWISE,  // weights are tap x channel; applies the epilogue
  FERRY_WINDOW_MAXIMUM,
  FERRY_WINDOW_MEAN,
  FERRY_WINDOW_MEAN_WITH_PADDING,
  // These cannot be spread.
  FERRY_WINDOW_UNFOLD_HALVES,
  FERRY_WINDOW_TAP_OF_MAXIMUM,     // the first of equals, or the last NaN; -1 if there is none
  FERRY_WINDOW_DEPTHWISE_GRADIENT  // y is part x tap x channel; weights are the output's gradient
} FerryWindowKind;

// Slides a window over images with channels last. Output pixels are counted through the batch,
// and `y` begins at `first_pixel`.
//
// Spreading is the transpose: `x` has what sliding would give, `y` is the images, and `pixels`
// counts theirs. It always applies the epilogue. For a maximum, the weights are its taps.
typedef struct {
  FerryWindowKind kind;
  const void* x;
  void* y;
  int64_t first_pixel, pixels, channels, groups;
  FerryAxis depth, height, width;
  const float* weights;
  FerryEpilogue epilogue;
} FerryWindow;

typedef enum {
  FERRY_REDUCE_SUM,  // times `factors`, if there are any
  FERRY_REDUCE_MAGNITUDES,
  FERRY_REDUCE_SQUARES,
  FERRY_REDUCE_MAXIMUM,
  FERRY_REDUCE_MINIMUM
} FerryReductionKind;

// The middle of outer x length x inner.
typedef struct {
  int64_t outer, length, inner;
} FerryStrands;

// Each strand is cut into `parts`, and each part gives one number: outer x parts x inner.
typedef struct {
  FerryReductionKind kind;
  FerryStrands strands;
  int64_t parts;
  const float* x;
  const float* centers;  // null, or one for each position on `inner`, which is taken from x
  const float* factors;  // null, or one for each of x
  float* y;
  float divisor;
  int takes_root;
} FerryReduction;

typedef struct {
  FerryStrands strands;
  const float* x;
  float* y;
  int gives_logarithms;
} FerrySoftmax;

// Runs a chain over the rows of attention's scores, which it stores there, and takes their softmax.
typedef struct {
  FerryChain mask;  // row-major, and perhaps of length 0
  int64_t rows, length;
  float* scores;
  void* halves;  // where the result goes. If null, it replaces the scores
} FerryScores;

typedef struct {
  FerryStrands strands;
  const float* x;
  float* y;
  int centers;
  float epsilon;
  const float* scale;  // null, or one for each position in the strand
  const float* shift;
} FerryStandardization;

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

// Takes outer x length x inner to outer x count x inner. Elements of any type move as bytes, which
// `inner` counts.
typedef struct {
  const char* x;
  char* y;
  int64_t outer, length, count, inner;
  const void* indices;
  FerryType index_type;
  FerryReporter reporter;
} FerryGather;

// Turns tuples of `depth` indices into places. The tuples lie in an array with `sizes`, and a
// tuple's own position adds to its place by `strides`. A bad index counts as 0.
typedef struct {
  const void* indices;
  FerryType index_type;
  int rank, depth;
  int64_t sizes[FERRY_MOST_AXES], strides[FERRY_MOST_AXES];
  int64_t lengths[FERRY_MOST_AXES], steps[FERRY_MOST_AXES];  // of the axes that are indexed
  int64_t* places;
  FerryReporter reporter;
} FerryPlaces;

// Puts runs of updates at places in `y`, which count runs. Only places in one strand may be equal.
// Such updates are taken in order, so a sum is the same every time.
typedef struct {
  FerryStrands strands;
  int64_t run;
  const int64_t* places;
  const float* updates;
  int32_t* links;  // room for two for each place
  float* y;
  int adds;
} FerryScatter;

// The mask of ops/gradients/dropout.h, for a draw of core/noise.h.
typedef struct {
  float* y;
  int64_t lines, length;
  uint64_t key;
  int is_still;
  int64_t first_row, row_elements;
  uint64_t threshold;
  float factor;
} FerryDropout;

// One step of a recurrent layer. ops/gradients/recurrence.h has the gates, and what training keeps.
typedef struct {
  int gates;
  int resets_product;
  // A GRU that resets its state takes two launches, with a product between them. This marks the one
  // that deals only with the reset.
  int is_reset;
  FerryFunction functions[3];
  int64_t rows, hidden, step, steps;
  const void* lengths;  // may be null
  FerryType length_type;
  FerryReporter reporter;
} FerryCell;

// Rows have no gaps between them, unless a stride is given.
typedef struct {
  FerryCell cell;
  const float* from_input;
  int64_t input_stride;
  const float* from_state;
  const float* input_bias;  // any bias may be null
  const float* gate_bias;   // these two go with the state's product
  const float* candidate_bias;
  float* h;
  float* c;
  float* y;
  int64_t y_stride;
  float* gates;  // these three are kept unless they are null
  float* states;
  float* extra;
} FerryCellStep;

// Does all of a step backwards but the products, which then add to `dh`.
typedef struct {
  FerryCell cell;
  const float* gates;
  const float* states;
  const float* extra;
  const float* dy;  // may be null
  float* d_sums;
  float* d_extra;
  float* dh;
  float* dc;
} FerryCellGradient;

// Row-major matrices, or the transposes of such.
typedef struct {
  void* data;
  int transposed;
  int64_t row_stride;
  int64_t batch_stride;
} FerryMatrices;

// c = alpha a b, `batch` times, summed in floats. Sizes and row strides must fit in 32 bits.
typedef struct {
  int64_t m, n, k, batch;
  float alpha;
  int tf32;
  FerryMatrices a, b, c;
  int has_halves;          // in a and b
  int adds;                // to what c has
  FerryEpilogue epilogue;  // only for one product that does not add, with no gaps in c
} FerryProduct;

struct FerryKernels {
  FerryOutcome (*map)(FerryContext* context, const FerryMap* map);
  FerryOutcome (*chain)(FerryContext* context, const FerryChain* chain);
  FerryOutcome (*finish)(FerryContext* context, const FerryFinish* finish);
  FerryOutcome (*narrow)(FerryContext* context, const FerryNarrowing* narrowing);
  FerryOutcome (*check_ranges)(FerryContext* context, const FerryRangeCheck* check);
  FerryOutcome (*slide)(FerryContext* context, const FerryWindow* window);
  FerryOutcome (*spread)(FerryContext* context, const FerryWindow* window);
  FerryOutcome (*reduce)(FerryContext* context, const FerryReduction* reduction);
  FerryOutcome (*softmax)(FerryContext* context, const FerrySoftmax* softmax);
  FerryOutcome (*weigh)(FerryContext* context, const FerryScores* scores);
  FerryOutcome (*standardize)(FerryContext* context, const FerryStandardization* standardization);
  FerryOutcome (*resample)(FerryContext* context, const FerryResample* resample);
  FerryOutcome (*gather)(FerryContext* context, const FerryGather* gather);
  FerryOutcome (*locate)(FerryContext* context, const FerryPlaces* places);
  FerryOutcome (*scatter)(FerryContext* context, const FerryScatter* scatter);
  FerryOutcome (*drop)(FerryContext* context, const FerryDropout* dropout);
  FerryOutcome (*step_on)(FerryContext* context, const FerryCellStep* step);
  FerryOutcome (*step_back)(FerryContext* context, const FerryCellGradient* gradient);
  FerryOutcome (*multiply)(FerryContext* context, const FerryProduct* product);
};

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using)
