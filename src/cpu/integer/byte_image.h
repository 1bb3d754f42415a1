// The input of a product of bytes: each example as a padded, channels-last image of codes. A dense
// layer's row is an image of one pixel.
#pragma once

#include "cpu/cpu_lowering.h"
#include "cpu/kernels/integers.h"

namespace ferry::cpu {

struct ByteImage {
  explicit ByteImage(const ops::Call& call);

  // The distance between neighbours along each axis, in bytes.
  Ints strides() const;
  int64_t example_bytes() const { return strides()[0] * padded_side(axes[0]); }

  // Where each position lies, in row-major order, of a grid over the first `count` axes. `size` and
  // `step` are the members of an axis that give the grid. Without a `step`, it is 1.
  using Measure = int64_t ops::WindowAxis::*;
  Ints grid(size_t count, Measure size, Measure step) const;

  static int64_t padded_side(const ops::WindowAxis& axis);

  std::vector<ops::WindowAxis> axes;  // at least one
  int64_t examples;
  int64_t channels;
  Layout layout;  // in which the call's values have that order
};

struct CodedImage {
  BufferId codes;    // with room to read a quad from any of them
  BufferId codings;  // a RowCoding for each example
};

// Emits the step that rounds the operation's first input to codes, or copies it if it is codes.
CodedImage emit_coded_image(CpuLowering& lowering, const FusedOperation& fused,
                            const ByteImage& image, bool as_signed);

}  // namespace ferry::cpu
