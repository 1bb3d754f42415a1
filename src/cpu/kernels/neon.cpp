#include "cpu/kernels/prelude.h"

#ifdef __aarch64__
namespace ferry::cpu {
namespace neon {

constexpr int kLanes = 4;
constexpr int kPanelVectors = 4;  // 24 of the 32 registers hold sums
using Vec = float __attribute__((vector_size(16)));

FERRY_INLINE Vec splat(float x) { return vdupq_n_f32(x); }
FERRY_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
FERRY_INLINE Vec square_root(Vec x) { return vsqrtq_f32(x); }
// NEON's own maximum would let a NaN in the bound through too.
FERRY_INLINE Vec at_least(Vec bound, Vec x) { return bound > x ? bound : x; }
FERRY_INLINE Vec at_most(Vec bound, Vec x) { return bound < x ? bound : x; }

FERRY_INLINE Vec load_part(const float* source, int count) {
  return Vec{source[0], count > 1 ? source[1] : 0, count > 2 ? source[2] : 0, 0};
}
FERRY_INLINE void store_part(float* target, Vec x, int count) {
  target[0] = x[0];
  if (count > 1) target[1] = x[1];
  if (count > 2) target[2] = x[2];
}

#include "cpu/kernels/all.inc"

}  // namespace neon

constexpr Kernels kNeonKernels = neon::table("NEON");

}  // namespace ferry::cpu
#endif
