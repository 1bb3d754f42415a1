#include "ops/gradients/dropout.h"

#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

void lower_dropout_mask(CpuLowering& lowering, const FusedOperation& fused) {
  const Shape& shape = lowering.tensor(fused.epilogue.output).shape();
  const BufferId ratio = lowering.read(fused.operation.inputs[0], Layout::plain);
  const BufferId output = lowering.write(fused.epilogue.output, Layout::plain);
  lowering.emit([=, layer = fused.call.node.shown_name()](const Frame& frame) {
    const ops::gradients::DropoutMask mask(layer, shape, *frame.at(ratio));
    frame.pool.run_ranges(
        element_count(shape) / mask.length(), 8 * mask.length() + 64,
        [&](int64_t first, int64_t last) { mask.fill(first, last, frame.at(output)); });
  });
}

}  // namespace

const Rule kDropoutMaskRule{nullptr, lower_dropout_mask};

}  // namespace ferry::cpu
