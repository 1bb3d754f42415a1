#pragma once

namespace ferry::ops {

// With the activations, these make up all the element-wise operators that devices run in chains.
// Each takes up to three floats. A truth is 1 or 0.
enum class Primitive {
  add,
  subtract,
  multiply,
  divide,
  maximum,  // NaN in either wins, here and in `minimum`
  minimum,
  leak,  // a, times b where it is below zero
  power,
  equal,
  unequal,
  less,
  less_or_equal,
  choose,  // b unless a is 0, and c there
  copy,
  round,  // halves go to the even number
  floor,
  sine,
  cosine,
};

constexpr int kPrimitives = static_cast<int>(Primitive::cosine) + 1;

constexpr int operand_count(Primitive primitive) {
  return primitive < Primitive::choose ? 2 : primitive == Primitive::choose ? 3 : 1;
}

}  // namespace ferry::ops
