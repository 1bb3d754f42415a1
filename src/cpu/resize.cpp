// Resize, one axis at a time, in either layout.
#include "ops/resize.h"

#include <algorithm>

#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

bool is_resize(const ops::Call& call) {
  constexpr int64_t kLongestTable = 1 << 14;
  return ops::resizes(call.node) && ops::can_tabulate(call, kLongestTable) &&
         element_count(ops::infer(call)[0].shape) > 0;
}

// One position of the table's axis, whose elements are `inner` floats each.
void resample(const Kernels& kernels, const ops::Resampling& table, int64_t position,
              const float* x, float* y, int64_t inner, float fill) {
  const int64_t start = position * table.taps;
  std::fill_n(y, inner, table.sources[start] < 0 ? fill : 0.0F);
  for (int64_t tap = start; table.sources[start] >= 0 && tap < start + table.taps; ++tap) {
    if (table.weights[tap] != 0)
      kernels.add_scaled(x + table.sources[tap] * inner, static_cast<float>(table.weights[tap]), y,
                         inner);
  }
}

void lower_resize(CpuLowering& lowering, const FusedOperation& fused) {
  const ValueId from = fused.operation.inputs[0];
  const Layout layout = lowering.layout_of(from);
  const std::vector<ops::Resampling> tables = ops::resamplings_of(fused.call);
  if (tables.empty()) return lowering.define(fused.epilogue.output, lowering.view(from));
  const auto fill = static_cast<float>(fused.call.node.real("extrapolation_value", 0));
  Shape shape = fused.call.shape(0);
  BufferId input = lowering.read(from, layout);
  for (const ops::Resampling& table : tables) {
    const int64_t length = std::exchange(shape[table.axis], table.output);
    const size_t axis = layout == Layout::plain || table.axis == 0 ? table.axis
                        : table.axis == 1                          ? shape.size() - 1
                                                                   : table.axis - 1;
    const int64_t inner = size_between(stored_shape(shape, layout), axis + 1, shape.size());
    const int64_t count = element_count(shape);
    const BufferId output = &table == &tables.back() ? lowering.write(fused.epilogue.output, layout)
                                                     : lowering.scratch(DType::f32, count);
    lowering.keep(input);
    lowering.emit([=](const Frame& frame) {
      frame.pool.run_ranges(count / inner, (inner + 8) * table.taps,
                            [&](int64_t first, int64_t last) {
                              for (int64_t i = first; i < last; ++i) {
                                resample(frame.kernels, table, i % table.output,
                                         frame.at(input) + i / table.output * length * inner,
                                         frame.at(output) + i * inner, inner, fill);
                              }
                            });
    });
    input = output;
  }
}

}  // namespace

const Rule kResizeRule{is_resize, lower_resize};

}  // namespace ferry::cpu
