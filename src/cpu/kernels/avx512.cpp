#include "cpu/kernels/prelude.h"

#ifdef __x86_64__
namespace ferry::cpu {
FERRY_TARGET_BEGIN("avx512f,avx2,fma")
namespace avx512 {

constexpr int kLanes = 16;
constexpr int kPanelVectors = 4;  // 24 of the 32 registers hold sums
using Vec = float __attribute__((vector_size(64)));

// The masked forms, since the plain ones draw a false warning from GCC 12.
constexpr __mmask16 kAllLanes = 0xFFFF;

FERRY_INLINE Vec splat(float x) { return _mm512_set1_ps(x); }
FERRY_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
FERRY_INLINE Vec square_root(Vec x) { return _mm512_maskz_sqrt_ps(kAllLanes, x); }
FERRY_INLINE Vec at_least(Vec bound, Vec x) { return _mm512_maskz_max_ps(kAllLanes, bound, x); }
FERRY_INLINE Vec at_most(Vec bound, Vec x) { return _mm512_maskz_min_ps(kAllLanes, bound, x); }

FERRY_INLINE __mmask16 first_lanes(int count) { return static_cast<__mmask16>((1U << count) - 1); }
FERRY_INLINE Vec load_part(const float* source, int count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), source);
}
FERRY_INLINE void store_part(float* target, Vec x, int count) {
  _mm512_mask_storeu_ps(target, first_lanes(count), x);
}

#include "cpu/kernels/all.inc"

}  // namespace avx512
FERRY_TARGET_END

constexpr Kernels kAvx512Kernels = avx512::table("AVX-512");

#ifdef FERRY_HAS_AVX512_BF16
FERRY_TARGET_BEGIN("avx512bf16,avx512bw,avx512f,avx2,fma")
namespace avx512::paired {

FERRY_INLINE Vec add_pair_products(Vec a, Vec b, Vec sum) {
  return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
}
FERRY_INLINE void store_halves(uint16_t* target, Vec x) {
  const __m256bh halves = _mm512_maskz_cvtneps_pbh(kAllLanes, x);
  std::memcpy(target, &halves, sizeof halves);
}

// Again, since a function can use only the instructions of the region that defines it.
#include "cpu/kernels/tile.inc"

#include "cpu/kernels/pairs.inc"

}  // namespace avx512::paired
FERRY_TARGET_END

constexpr PairKernels kAvx512PairKernels = avx512::paired::pair_table();
#endif

}  // namespace ferry::cpu
#endif
