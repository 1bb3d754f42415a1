// A recurrent layer's sweeps while it trains. As in prediction, a task takes a block of rows
// through every step, so threads never wait for each other.
#include "ops/gradients/recurrence.h"

#include "cpu/panel_weights.h"
#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

void lower_sweep(CpuLowering& lowering, const FusedOperation& fused) {
  using Sweep = ops::gradients::Sweep<float>;
  constexpr int64_t kTallest = 48;
  const ops::gradients::Recurrence r(fused.call);
  const std::vector<ValueId>& ids = fused.operation.inputs;
  const PackedMatrices matrices(lowering, ids[0], {r.gates, r.hidden, r.hidden}, kTallest);
  const BufferId lengths = lowering.read_as(ids[1], DType::i64);
  std::vector<BufferId> inputs(ids.size(), kNoBuffer);
  for (size_t i = 2; i < ids.size(); ++i) inputs[i] = lowering.read(ids[i], Layout::plain);
  std::vector<BufferId> outputs;
  outputs.reserve(fused.operation.outputs.size());
  for (const ValueId id : fused.operation.outputs)
    outputs.push_back(lowering.write(id, Layout::plain));
  const int64_t block = ceil_div(r.rows, round_up(ceil_div(r.rows, kTallest), lowering.threads()));
  lowering.emit([=](const Frame& frame) {
    Sweep::Inputs given{};
    for (size_t i = 0; i < inputs.size(); ++i) given[i] = frame.at(inputs[i]);
    Sweep::Results results{};
    for (size_t i = 0; i < outputs.size(); ++i) results[i] = frame.at(outputs[i]);
    frame.pool.run(ceil_div(r.rows, block), [&](int64_t task, int thread) {
      const ops::gradients::SweepKernels<float> kernels{
          [&](const ops::Activation& function, float* values, int64_t count) {
            frame.kernels.activate(function, values, values, count);
          },
          [&](int64_t gate, const float* x, int64_t x_stride, float* y, int64_t y_stride,
              int64_t rows) {
            matrices.add_product(frame, thread, gate, {x, x_stride, rows, r.hidden, y, y_stride});
          }};
      const int64_t first = task * block;
      Sweep(r, kernels, frame.at<int64_t>(lengths), first, std::min(block, r.rows - first))
          .run(given, results);
    });
  });
}

}  // namespace

const Rule kSweepRule{nullptr, lower_sweep};

}  // namespace ferry::cpu
