// The CPU's kernels for what passes/group.h describes.
#pragma once

#include "cpu/cpu_lowering.h"
#include "passes/group.h"

namespace ferry::cpu {

void emit_attention(CpuLowering& lowering, const passes::Attention& attention);

// With the fused operation's tail.
void emit_norm(CpuLowering& lowering, const FusedOperation& fused, const passes::Norm& norm);

}  // namespace ferry::cpu
