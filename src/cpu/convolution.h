// Convolution, on any number of axes, as a product whose rows are output pixels. Each row reads the
// image where it lies, so nothing is unfolded.
#pragma once

#include "cpu/packed_product.h"

namespace ferry::cpu {

// The input is copied with its padding. Rules decline a layer whose padded copy would be huge,
// since that copy alone could exhaust memory.
bool can_pad(const Shape& input, const ops::Window& window);

// Where a window's terms lie in an image, from its first: a term for each tap and each channel.
ops::StridedView window_terms(const View& image, const ops::Window& window, int64_t channels);

// A row for each output pixel, with a term for each tap and each of a group's `channels`.
RowSource window_rows(CpuLowering& lowering, ValueId input, const ops::Window& window,
                      int64_t channels);

// Of the fused operation's first input, with its bias and its epilogue.
void emit_convolution(CpuLowering& lowering, const FusedOperation& fused, const ops::Window& window,
                      const Filters& filters);

}  // namespace ferry::cpu
