#pragma once

#include "cpu/panels.h"

namespace ferry::cpu {

// Those of a ConvTranspose: one for each channel of its output, with the fused operation's scale.
Filters transposed_filters(CpuLowering& lowering, const FusedOperation& fused);

}  // namespace ferry::cpu
