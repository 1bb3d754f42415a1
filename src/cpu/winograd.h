// A 3 x 3 convolution with fewer multiplications. A patch of the image and each filter are both
// taken to side x side points, where the convolution is one product over channels for each point.
#pragma once

#include "cpu/panels.h"

namespace ferry::cpu {

// The side of the patch that is fastest, or 0 where direct convolution is. For constant filters it
// does not depend on the batch, so that every plan shares one set of weights.
int winograd_side(const ops::Window& window, const Filters& filters, int64_t examples);

// `image` has channels last, and is kept for the next step.
void emit_winograd(CpuLowering& lowering, const FusedOperation& fused, const ops::Window& window,
                   const Filters& filters, int side, BufferId image);

}  // namespace ferry::cpu
