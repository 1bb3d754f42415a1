// For the expansions of operators whose inputs are codes.
#pragma once

#include "ops/expansion.h"

namespace ferry::ops::quantized {

using Value = Expansion::Value;

constexpr int64_t kRowAxis = -2;

// Which of a call's inputs make up one quantised operand.
struct Coded {
  static constexpr size_t kNone = SIZE_MAX;

  size_t codes;
  size_t scale = kNone;  // without one, the operand is the codes less their zero point
  size_t zero = kNone;
};

// An input that the operator cannot do without, though it comes after an optional one.
Value required(const Call& call, size_t input);

// As floats. A list of scales goes along `axis`, and an array of them is broadcast.
Value dequantized(Expansion& g, const Call& call, const Coded& operand, int64_t axis = 1);

// With the scale at this input, and the zero point at the next. If that is left out, the result has
// the type of input `like`.
Value quantized(Expansion& g, const Call& call, const Value& x, size_t scale, size_t like = 0);

// A Conv, Gemm or MatMul with weights, which stay codes if they are constant. A list of scales has
// one for each filter or column. The input is codes, or with `rounds`, floats that are first given
// a dynamic scale.
struct CodedLayer {
  Coded input;
  Coded weights;
  const char* op = "MatMul";
  Value bias = {};
  Attributes attributes = {};
  bool rounds = false;
};
Value coded_product(Expansion& g, const Call& call, const CodedLayer& layer);

// Whether an operand is bytes that all have the same scale and zero point.
bool has_one_coding(const Call& call, const Coded& operand);

// Declares an expansion whose result is rounded to codes, or is made from an input that is.
Operator quantizing(const char* name, int64_t first_opset, Arity arity, const char* attributes,
                    ExpansionRule rule);

}  // namespace ferry::ops::quantized
