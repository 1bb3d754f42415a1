#include "cpu/kernels/kernels.h"
#include "cpu/kernels/pairs.h"

#if defined(FERRY_HAS_AVX512_BF16) && !defined(bit_SSE)  // an old cpuid.h has no guard
#include <cpuid.h>
#endif

namespace ferry::cpu {

std::vector<const Kernels*> usable_kernels() {
  std::vector<const Kernels*> usable;
  // `configure` sets FERRY_NARROW_VECTORS if the compiler would misalign wider ones on the stack.
#if defined(__x86_64__) && !defined(FERRY_NARROW_VECTORS)
  if (__builtin_cpu_supports("avx512f")) usable.push_back(&kAvx512Kernels);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    usable.push_back(&kAvx2Kernels);
#elif defined(__aarch64__)
  usable.push_back(&kNeonKernels);
#endif
  usable.push_back(&kPortableKernels);
  return usable;
}

// The processor is asked itself, since older run-time libraries do not know this feature. That the
// system saves the registers is known from the kernels' being in use.
const PairKernels* pair_kernels_for([[maybe_unused]] const Kernels& kernels) {
#ifdef FERRY_HAS_AVX512_BF16
  constexpr unsigned kFeatureLeaf = 7;
  constexpr unsigned kAvx512BwBit = 1U << 30;  // of EBX in subleaf 0, whose EAX is the last subleaf
  constexpr unsigned kAvx512Bf16Bit = 1U << 5;  // of EAX in subleaf 1
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (&kernels == &kAvx512Kernels && __get_cpuid_count(kFeatureLeaf, 0, &a, &b, &c, &d) != 0 &&
      a >= 1 && (b & kAvx512BwBit) != 0 &&
      __get_cpuid_count(kFeatureLeaf, 1, &a, &b, &c, &d) != 0 && (a & kAvx512Bf16Bit) != 0)
    return &kAvx512PairKernels;
#endif
  return nullptr;
}

}  // namespace ferry::cpu
