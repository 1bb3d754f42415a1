// Adding updates at indices, as the gradient of an embedding does.
#include <algorithm>

#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

bool adds_floats(const ops::Call& call) {
  return is_float(call.inputs[0].dtype()) && call.node.string("reduction", "none") == "add";
}

// Each thread owns a part of the result, and so the sums have one order for any count of threads.
void lower_scattered_sum(CpuLowering& lowering, const FusedOperation& fused) {
  const std::vector<ValueId>& ids = fused.operation.inputs;
  const View data = lowering.view(ids[0]);
  const bool is_uniform = data.strides == Ints(data.shape.size(), 0);
  const View y = lowering.output(fused.epilogue.output, row_major(data.shape.size()));
  if (!is_uniform) lowering.copy(data, y);
  const BufferId indices = lowering.read_as(ids[1], DType::i64);
  const BufferId updates = lowering.read(ids[2], Layout::plain);
  lowering.keep(data.buffer);
  lowering.keep(y.buffer);
  lowering.emit([=, declared = fused.call](const Frame& frame) {
    ops::Call call = declared;
    call.inputs[1] = Tensor::view(DType::i64, call.shape(1), frame.at<char>(indices));
    const Ints places = ops::scattered_places(call);
    const int64_t run = call.inputs[2].count() / static_cast<int64_t>(places.size());
    const int64_t runs = y.count() / run;
    const int64_t share = ceil_div(runs, y.count() < 1 << 15 ? 1 : frame.pool.size());
    frame.pool.run(ceil_div(runs, share), [&](int64_t task, int /*thread*/) {
      const int64_t first = task * share * run;
      const int64_t last = std::min(first + share * run, y.count());
      if (is_uniform) {
        const float* fill = frame.at(data);
        frame.kernels.combine(Arithmetic::maximum, fill, 0, fill, 0, frame.at(y) + first,
                              last - first);
      }
      const float* update = frame.at(updates);
      for (const int64_t place : places) {
        if (place >= first && place < last)
          frame.kernels.add_scaled(update, 1, frame.at(y) + place, run);
        update += run;
      }
    });
  });
}

}  // namespace

const Rule kScatteredSumRule{adds_floats, lower_scattered_sum};

}  // namespace ferry::cpu
