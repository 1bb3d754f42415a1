// The arithmetic on single elements. NaN passes through everything, as it does on the CPU.
#pragma once

#include <cmath>

#include "launch.cuh"

namespace ferry::plugin {

// fmaxf() and fminf() would drop a NaN.
template <class T>
__device__ T larger(T x, T y) {
  return x > y || x != x ? x : y;  // NOLINT(misc-redundant-expression)
}

template <class T>
__device__ T smaller(T x, T y) {
  return x < y || x != x ? x : y;  // NOLINT(misc-redundant-expression)
}

__device__ inline float logistic(float x) { return 1 / (1 + expf(-x)); }
__device__ inline float softplus(float x) { return larger(x, 0.0F) + log1pf(expf(-fabsf(x))); }

// Out of line, since it is long and a kernel would have a copy for each element of a pack.
static __device__ __attribute__((noinline)) float apply_costly(FerryFunction f, float x, float y) {
  switch (f.operation) {
    case FERRY_POWER: return y == 2 ? x * x : powf(x, y);
    case FERRY_RECIPROCAL: return 1 / x;
    case FERRY_ABS: return fabsf(x);
    case FERRY_NEGATE: return -x;
    case FERRY_SQUARE: return x * x;
    case FERRY_SQRT: return sqrtf(x);
    case FERRY_EXP: return expf(x);
    case FERRY_LOG: return logf(x);
    case FERRY_ERF: return erff(x);
    case FERRY_SIN: return sinf(x);
    case FERRY_COS: return cosf(x);
    case FERRY_FLOOR: return floorf(x);
    case FERRY_CEIL: return ceilf(x);
    case FERRY_ROUND: return rintf(x);
    case FERRY_ELU: return f.b * (x < 0 ? f.a * expm1f(x) : x);
    case FERRY_SOFTPLUS: return softplus(x);
    case FERRY_SOFTSIGN: return x / (1 + fabsf(x));
    case FERRY_MISH: return x * tanhf(softplus(x));
    case FERRY_SWISH: return x * logistic(f.a * x);
    case FERRY_GELU: return x / 2 * erfcf(x * -0.70710678F);
    case FERRY_GELU_TANH: return x * logistic(1.59576912F * (x + 0.044715F * x * x * x));
    default: return x;
  }
}

__device__ inline float activate(FerryFunction f, float x, float y = 0) {
  switch (f.operation) {
    case FERRY_COPY: return x;
    case FERRY_CLAMP: return smaller(larger(x, f.a), f.b);
    case FERRY_LEAKY: return x < 0 ? f.a * x : x;
    case FERRY_HARD_SIGMOID: return smaller(larger(f.a * x + f.b, 0.0F), 1.0F);
    case FERRY_HARD_SWISH: return x * smaller(larger(x * (1.0F / 6) + 0.5F, 0.0F), 1.0F);
    case FERRY_SIGMOID: return logistic(x);
    case FERRY_TANH: return tanhf(x);
    default: return apply_costly(f, x, y);
  }
}

// What floats and integers share. `Wrapping` is the type in which overflow is defined.
template <class Wrapping, class T, class Otherwise>
__device__ T apply_exact(FerryOperation operation, T x, T y, T z, Otherwise otherwise) {
  const auto left = static_cast<Wrapping>(x);
  const auto right = static_cast<Wrapping>(y);
  switch (operation) {
    case FERRY_COPY: return x;
    case FERRY_ADD: return static_cast<T>(left + right);
    case FERRY_SUBTRACT: return static_cast<T>(left - right);
    case FERRY_MULTIPLY: return static_cast<T>(left * right);
    case FERRY_NEGATE: return static_cast<T>(-left);
    case FERRY_MAXIMUM: return larger(x, y);
    case FERRY_MINIMUM: return smaller(x, y);
    case FERRY_EQUAL: return x == y;
    case FERRY_UNEQUAL: return x != y;
    case FERRY_LESS: return x < y;
    case FERRY_LESS_OR_EQUAL: return x <= y;
    case FERRY_GREATER: return x > y;
    case FERRY_GREATER_OR_EQUAL: return x >= y;
    case FERRY_WHERE: return x != 0 ? y : z;
    default: return otherwise();
  }
}

__device__ inline int64_t apply(FerryFunction f, int64_t x, int64_t y, int64_t z) {
  return apply_exact<uint64_t>(f.operation, x, y, z, [=] { return x; });
}

__device__ inline float apply(FerryFunction f, float x, float y, float z) {
  return apply_exact<float>(f.operation, x, y, z, [=] {
    switch (f.operation) {
      case FERRY_DIVIDE: return x / y;
      case FERRY_MULTIPLY_ADD: return x * y + z;
      case FERRY_PRELU: return x < 0 ? x * y : x;
      default: return activate(f, x, y);
    }
  });
}

// `position` is the pack's place in the output, and so in the residual.
template <int Width>
__device__ Pack<Width> apply_epilogue(const FerryEpilogue& epilogue, Pack<Width> x, int64_t channel,
                                      int64_t position) {
  using Floats = Pack<Width>;
  const auto load = [](const float* all, int64_t place, float otherwise) {
    return all != nullptr ? Floats::load(all + place) : Floats::all(otherwise);
  };
  const Floats scale = load(epilogue.scale, channel, 1);
  const Floats shift = load(epilogue.shift, channel, 0);
  const Floats residual = load(epilogue.residual, position, 0);
  for (int i = 0; i < Width; ++i)
    x.at[i] = activate(epilogue.activation, x.at[i] * scale.at[i] + shift.at[i] + residual.at[i]);
  return x;
}

}  // namespace ferry::plugin
