// Dropout's mask while a model trains. It is the CPU's; see ops/gradients/dropout.h.
#include "core/noise.h"
#include "cuda/rules/rules.h"

namespace ferry::cuda {
namespace {

double ratio_of(const ops::Call& call) {
  return call.inputs[0].converted(DType::f32).to_reals()[0];
}

bool has_known_ratio(const ops::Call& call) {
  return call.inputs[0].has_data() && ratio_of(call) >= 0 && ratio_of(call) <= 1;
}

void lower_dropout_mask(CudaLowering& lowering, const FusedOperation& fused) {
  const Shape& shape = lowering.tensor(fused.epilogue.output).shape();
  const View y = lowering.output(fused.epilogue.output, row_major(shape.size()));
  const int64_t length = shape.empty() ? 1 : shape.back();
  const double ratio = ratio_of(fused.call);
  lowering.launch(&FerryKernels::drop, {y},
                  [=, layer = fused.call.node.shown_name()](const Frame& frame) {
                    const noise::Draw draw(layer, y.shape);
                    return FerryDropout{frame.at(y),
                                        y.count() / length,
                                        length,
                                        draw.key(),
                                        draw.is_still() ? 1 : 0,
                                        draw.first_row(),
                                        draw.row_elements(),
                                        static_cast<uint64_t>(ratio * 0x1p32),
                                        static_cast<float>(ratio < 1 ? 1 / (1 - ratio) : 0)};
                  });
}

}  // namespace

const Rule kDropoutMaskRule{has_known_ratio, lower_dropout_mask};

}  // namespace ferry::cuda
