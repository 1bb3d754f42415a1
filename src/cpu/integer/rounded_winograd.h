// Without an instruction for dot products, bytes gain less than Winograd's method does. A layer
// that suits the method then multiplies the floats that its codes stand for.
#pragma once

#include "cpu/integer/byte_image.h"

namespace ferry::cpu {

// False, with nothing emitted, if the layer does not suit it.
bool emit_rounded_winograd(CpuLowering& lowering, const FusedOperation& fused);

}  // namespace ferry::cpu
