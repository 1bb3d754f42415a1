// The products of bytes for each instruction set, and the choice among them.
#include "cpu/kernels/integers.h"
#include "cpu/kernels/prelude.h"
#include "os/system.h"

// Older compilers cannot ask the processor for it, or their assemblers may not know it.
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12
#define FERRY_HAS_AVX_VNNI
#endif

namespace ferry::cpu {
namespace {

namespace portable_bytes {

constexpr int kLanes = 4;
constexpr int kRows = 3;
constexpr int kVectors = 2;

#include "cpu/kernels/generic.inc"
#include "cpu/kernels/integers.inc"

#include "cpu/kernels/integer_generic.inc"

constexpr IntegerKernels kTable = table("portable", multiply<GenericDot>);

}  // namespace portable_bytes

#ifdef __x86_64__

FERRY_TARGET_BEGIN("avx2,fma")
namespace avx2_bytes {

constexpr int kLanes = 8;
constexpr int kRows = 4;  // an addition does not wait long, so eight sums are enough
constexpr int kVectors = 2;

#include "cpu/kernels/generic.inc"
#include "cpu/kernels/integers.inc"

FERRY_INLINE Words pair_sums(Words x, Words w) {
  return (Words)_mm256_maddubs_epi16((__m256i)x, (__m256i)w);
}
FERRY_INLINE Words word_sums(Words x, Words w) {
  return (Words)_mm256_madd_epi16((__m256i)x, (__m256i)w);
}

#include "cpu/kernels/integer_pairs.inc"

constexpr IntegerKernels kTable = table("AVX2", multiply_pairs);

}  // namespace avx2_bytes
FERRY_TARGET_END

FERRY_TARGET_BEGIN("avx512f,avx512bw,avx2,fma")
namespace avx512_bytes {

constexpr int kLanes = 16;
constexpr int kRows = 6;
constexpr int kVectors = 4;

#include "cpu/kernels/generic.inc"
#include "cpu/kernels/integers.inc"

FERRY_INLINE Words pair_sums(Words x, Words w) {
  return (Words)_mm512_maddubs_epi16((__m512i)x, (__m512i)w);
}
FERRY_INLINE Words word_sums(Words x, Words w) {
  return (Words)_mm512_madd_epi16((__m512i)x, (__m512i)w);
}

#include "cpu/kernels/integer_pairs.inc"

constexpr IntegerKernels kTable = table("AVX-512BW", multiply_pairs);

}  // namespace avx512_bytes
FERRY_TARGET_END

FERRY_TARGET_BEGIN("avx512f,avx512bw,avx512vnni,avx2,fma")
namespace avx512_vnni {

constexpr int kLanes = 16;
constexpr int kRows = 6;
constexpr int kVectors = 4;

#include "cpu/kernels/generic.inc"
#include "cpu/kernels/integers.inc"

struct Dot : OnePass {
  static FERRY_INLINE Words add(Words sums, Words x, Words w) {
    return (Words)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)x, (__m512i)w);
  }
};

constexpr IntegerKernels kTable = table("AVX-512 VNNI", multiply<Dot>, Instruction::unsigned_dot);

}  // namespace avx512_vnni
FERRY_TARGET_END

#ifdef FERRY_HAS_AVX_VNNI
FERRY_TARGET_BEGIN("avxvnni,avx2,fma")
namespace avx_vnni {

constexpr int kLanes = 8;
constexpr int kRows = 6;
constexpr int kVectors = 2;

#include "cpu/kernels/generic.inc"
#include "cpu/kernels/integers.inc"

struct Dot : OnePass {
  static FERRY_INLINE Words add(Words sums, Words x, Words w) {
    return (Words)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)x, (__m256i)w);
  }
};

constexpr IntegerKernels kTable = table("AVX-VNNI", multiply<Dot>, Instruction::unsigned_dot);

}  // namespace avx_vnni
FERRY_TARGET_END
#endif

#elif defined(__aarch64__)

namespace arm_dot {

constexpr int kLanes = 4;
constexpr int kRows = 5;  // with a register for each row's bytes, 29 are in use
constexpr int kVectors = 4;

#include "cpu/kernels/generic.inc"
#include "cpu/kernels/integers.inc"

// SDOT, whose operands are both signed. It takes a row's bytes from one lane.
struct Dot : OnePass {
  static FERRY_INLINE Words add(Words sums, Words x, Words w) {
#ifdef __ARM_FEATURE_DOTPROD
    asm("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sums) : "w"(w), "w"(x[0]));
#else
    // No target region turns it on with every compiler, assembler and set of flags, so it is
    // encoded here, from the numbers of its three registers.
    asm(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,"
        "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".set .Lferry_v\\n, \\n\n"
        ".endr\n"
        ".inst 0x4F80E000 | .Lferry_%0 | (.Lferry_%1 << 5) | (.Lferry_%2 << 16)"
        : "+w"(sums)
        : "w"(w), "w"(x[0]));
#endif
    return sums;
  }
};

constexpr IntegerKernels kTable = table("Arm dot product", multiply<Dot>, Instruction::signed_dot);

}  // namespace arm_dot

#endif

}  // namespace

std::vector<const IntegerKernels*> usable_integer_kernels() {
  std::vector<const IntegerKernels*> usable;
#if defined(__x86_64__) && !defined(FERRY_NARROW_VECTORS)
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512bw");
  if (has_avx512 && __builtin_cpu_supports("avx512vnni")) usable.push_back(&avx512_vnni::kTable);
  if (has_avx512) usable.push_back(&avx512_bytes::kTable);
#ifdef FERRY_HAS_AVX_VNNI
  if (has_avx2 && __builtin_cpu_supports("avxvnni")) usable.push_back(&avx_vnni::kTable);
#endif
  if (has_avx2) usable.push_back(&avx2_bytes::kTable);
#elif defined(__aarch64__)
  if (os::has_arm_dot_product()) usable.push_back(&arm_dot::kTable);
#endif
  usable.push_back(&portable_bytes::kTable);
  return usable;
}

const IntegerKernels& integer_kernels_for(const Kernels& kernels) {
  if (kernels.integers != nullptr) return *kernels.integers;
  static const std::vector<const IntegerKernels*> usable = usable_integer_kernels();
  return **std::find_if(usable.begin(), usable.end(),
                        [&](const IntegerKernels* set) { return set->lanes <= kernels.lanes; });
}

}  // namespace ferry::cpu
