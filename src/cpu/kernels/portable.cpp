// Four lanes in the compiler's generic vectors: SSE2 on x86-64, NEON on arm64.
#include "cpu/kernels/prelude.h"

namespace ferry::cpu {
namespace portable {

constexpr int kLanes = 4;
constexpr int kPanelVectors = 2;
using Vec = float __attribute__((vector_size(16)));

FERRY_INLINE Vec splat(float x) { return Vec{x, x, x, x}; }
FERRY_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
FERRY_INLINE Vec at_least(Vec bound, Vec x) { return bound > x ? bound : x; }
FERRY_INLINE Vec at_most(Vec bound, Vec x) { return bound < x ? bound : x; }

inline Vec load_part(const float* source, int count) {
  Vec x{};
  std::memcpy(&x, source, count * sizeof(float));
  return x;
}

inline void store_part(float* target, Vec x, int count) {
  std::memcpy(target, &x, count * sizeof(float));
}

#include "cpu/kernels/all.inc"

}  // namespace portable

constexpr Kernels kPortableKernels = portable::table("portable");

}  // namespace ferry::cpu
