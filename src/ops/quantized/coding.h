// Quantised numbers: each code stands for (code - zero point) * scale.
#pragma once

#include "ops/operator.h"

namespace ferry::ops::quantized {

// Kernels convert this many elements at a time. It is a whole number of bytes in every type.
constexpr int64_t kChunk = 512;

inline bool is_byte(DType type) { return type == DType::u8 || type == DType::i8; }

// Scales or zero points, and which of a tensor's elements each is for.
struct Spread {
  enum class Kind { whole, by_position, by_block };

  // A `table` without elements stands for zero. Gives a misfit if it does not suit the shape.
  Spread(Tensor table, const Shape& shape, int64_t axis, int64_t block);

  // The entry for the element with this row-major number.
  int64_t place(int64_t element) const;

  // The entries for `count` elements, from number `first` on.
  void read(int64_t first, int64_t count, double* entries) const;

  Tensor values;
  Kind kind = Kind::whole;
  int64_t size = 1;   // of the axis
  int64_t inner = 1;  // the stride of the axis
  int64_t block_size = 1;
};

struct Coding {
  // The scale is input number `scale_input`, and the zero point is the next, if it is there.
  Coding(const Call& call, size_t input, size_t scale_input, int64_t axis, int64_t block);
  Coding(Tensor coded, Spread scales, Spread zeros)
      : codes(std::move(coded)), scale(std::move(scales)), zero(std::move(zeros)) {}

  // What `count` codes stand for, from number `first` on. They go to `out` from number `to` on.
  void decode(int64_t first, int64_t count, const Tensor& out, int64_t to) const;
  Tensor decoded(DType type) const;

  Tensor codes;
  Spread scale;
  Spread zero;
};

// Whether weights of this shape are worth keeping as codes. Biases and the filters of a depthwise
// convolution are small, and their kernels need floats.
bool stays_coded(const Shape& shape);

// For a product or a convolution: how its second input is coded, if it is.
std::optional<Coding> weight_coding(const Call& call);

// The node of the operator that does the same as `plain`, a Conv, Gather, Gemm or MatMul, with the
// `weights` that a DequantizeLinear with these inputs and attributes would give.
Node with_coded_weights(Node plain, const Node& weights);

// The 256 steps that cover a range, which includes zero.
struct Steps {
  Steps(float low, float high);

  // These are a little wider, so that no code is ever cut off, and the zero point has no effect.
  static constexpr float kRowSteps = 254;
  static Steps of_row(float low, float high);

  float scale = 1;
  float zero = 0;

 private:
  Steps() = default;
};

// What `count` numbers become when they are rounded to the steps that cover the finite ones. NaN
// and infinities stay what they are.
void round_dynamically(const double* x, double* y, int64_t count, bool is_row);

}  // namespace ferry::ops::quantized
