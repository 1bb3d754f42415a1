// The kernels at AVX-512's width, in generic vectors, so that any processor can test that width.
#include "cpu/kernels/prelude.h"
#include "support.h"

// No vector crosses out of this file.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace ferry::cpu::wide {

constexpr int kLanes = 16;
constexpr int kPanelVectors = 4;

#include "cpu/kernels/generic.inc"

#include "cpu/kernels/all.inc"

}  // namespace ferry::cpu::wide

const ferry::cpu::Kernels ferry::test::kWideKernels = cpu::wide::table("16 generic lanes");
