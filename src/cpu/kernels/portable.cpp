// Four lanes in the compiler's generic vectors, which are SSE2 on x86-64.
#include "cpu/kernels/prelude.h"

namespace ferry::cpu {
namespace portable {

constexpr int kLanes = 4;
constexpr int kPanelVectors = 2;

#include "cpu/kernels/generic.inc"

#include "cpu/kernels/all.inc"

}  // namespace portable

constexpr Kernels kPortableKernels = portable::table("portable");

}  // namespace ferry::cpu
