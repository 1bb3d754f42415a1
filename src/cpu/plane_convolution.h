// A convolution in the plain layout, whose vectors hold neighbouring pixels. With channels last,
// they would hold filters, of which a narrow layer or a small group has too few.
#pragma once

#include "cpu/panels.h"

namespace ferry::cpu {

// Whether this is faster than the convolution with channels last, which would use Winograd's
// patches of `side`, or none if that is 0. It does not depend on the batch.
bool prefers_planes(const Kernels& kernels, const ops::Window& window, const Filters& filters,
                    Layout input, int side);

// `image` has its padding, and is row-major with no gaps.
void emit_plane_convolution(CpuLowering& lowering, const FusedOperation& fused,
                            const ops::Window& window, const Filters& filters, const View& image);

}  // namespace ferry::cpu
