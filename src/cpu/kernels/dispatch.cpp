#include "cpu/kernels/kernels.h"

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

}  // namespace ferry::cpu
