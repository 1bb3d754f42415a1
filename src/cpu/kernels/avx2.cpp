#include "cpu/kernels/prelude.h"

#ifdef __x86_64__
namespace ferry::cpu {
FERRY_TARGET_BEGIN("avx2,fma")
namespace avx2 {

constexpr int kLanes = 8;
constexpr int kPanelVectors = 2;  // 12 of the 16 registers hold sums
using Vec = float __attribute__((vector_size(32)));

FERRY_INLINE Vec splat(float x) { return _mm256_set1_ps(x); }
FERRY_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
FERRY_INLINE Vec square_root(Vec x) { return _mm256_sqrt_ps(x); }
FERRY_INLINE Vec at_least(Vec bound, Vec x) { return _mm256_max_ps(bound, x); }
FERRY_INLINE Vec at_most(Vec bound, Vec x) { return _mm256_min_ps(bound, x); }

FERRY_INLINE __m256i first_lanes(int count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
FERRY_INLINE Vec load_part(const float* source, int count) {
  return _mm256_maskload_ps(source, first_lanes(count));
}
// In pieces, since AMD's masked store takes some twenty cycles.
FERRY_INLINE void store_part(float* target, Vec x, int count) {
  __m128 rest = _mm256_castps256_ps128(x);
  if ((count & 4) != 0) {
    _mm_storeu_ps(target, rest);
    rest = _mm256_extractf128_ps(x, 1);
  }
  if ((count & 2) != 0) {
    std::memcpy(target + (count & 4), &rest, 2 * sizeof(float));
    rest = _mm_movehl_ps(rest, rest);
  }
  if ((count & 1) != 0) _mm_store_ss(target + (count & 6), rest);
}

#include "cpu/kernels/all.inc"

}  // namespace avx2
FERRY_TARGET_END

constexpr Kernels kAvx2Kernels = avx2::table("AVX2");

}  // namespace ferry::cpu
#endif
