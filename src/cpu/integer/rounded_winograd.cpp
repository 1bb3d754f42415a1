#include "cpu/integer/rounded_winograd.h"

#include <algorithm>

#include "cpu/integer/byte_panels.h"
#include "cpu/winograd.h"
#include "ops/quantized/integer_layers.h"

namespace ferry::cpu {
namespace {

bool has_plain_signed_weights(const ops::Call& call) {
  const size_t zero = ops::quantized::kWeightScale + 1;
  const Ints zeros = call.has(zero) ? call.inputs[zero].to_ints() : Ints();
  return call.inputs[1].dtype() == DType::i8 &&
         std::all_of(zeros.begin(), zeros.end(), [](int64_t each) { return each == 0; });
}

// Channels-last, with no padding.
BufferId emit_rounded_image(CpuLowering& lowering, const FusedOperation& fused) {
  ByteImage image(fused.call);
  for (ops::WindowAxis& axis : image.axes) axis = {axis.input, axis.input};
  const CodedImage coded = emit_coded_image(lowering, fused, image, false);
  const BufferId floats = lowering.scratch(DType::f32, fused.call.inputs[0].count());
  lowering.keep(coded.codes);
  lowering.keep(coded.codings);
  lowering.emit([=, height = image.axes[0].input, length = image.strides()[0],
                 examples = image.examples](const Frame& frame) {
    frame.pool.run_ranges(examples * height, length, [&](int64_t first, int64_t last) {
      for (int64_t line = first; line < last; ++line) {
        const RowCoding coding = frame.at<RowCoding>(coded.codings)[line / height];
        frame.kernels.dequantize({coding.scale, static_cast<float>(coding.zero), false},
                                 frame.at<uint8_t>(coded.codes) + line * length,
                                 frame.at(floats) + line * length, length);
      }
    });
  });
  return floats;
}

}  // namespace

bool emit_rounded_winograd(CpuLowering& lowering, const FusedOperation& fused) {
  // Packed, the weights take sixteen times the room of their codes. Smaller patches gain too
  // little.
  constexpr int64_t kMostWeights = int64_t{256} * 256 * 9;
  constexpr int kSide = 6;
  const ops::Call& call = fused.call;
  if (!lowering.may_grow_weights() || call.inputs[1].rank() != 4 ||
      call.inputs[1].count() > kMostWeights || !has_plain_signed_weights(call))
    return false;
  const ops::Window window = ops::window_of(call);
  Filters filters = convolution_filters(lowering, fused);
  if (winograd_side(window, filters, call.shape(0)[0]) != kSide) return false;
  filters.coding.reset();
  filters.scale = filter_scales(fused);
  const BufferId image = emit_rounded_image(lowering, fused);
  lowering.keep(image);
  emit_winograd(lowering, fused, window, filters, kSide, image);
  return true;
}

}  // namespace ferry::cpu
