#include "runtime/batching.h"

#include <algorithm>

namespace ferry::runtime {

std::shared_ptr<Plan> plan_rows(Engine& engine, const RowModel& rows, int64_t count,
                                SideBySide side_by_side) {
  const int64_t batch = std::max(count, rows.least_batch);
  std::shared_ptr<Plan> plan = engine.plan(rows.input_shapes(batch), side_by_side);
  const passes::Program& program = plan->program();
  const bool has_rows = !program.rest && rows.proof.verdict != passes::Proof::Verdict::mixed;
  for (size_t i = 0; i < rows.outputs.size() && has_rows; ++i)
    check_row_shape(rows, i, program.tensor(program.outputs[i]).shape(), batch);
  return plan;
}

int64_t fit_batch(Engine& engine, const RowModel& rows, int64_t wanted) {
  for (int64_t batch = wanted; batch > rows.least_batch && rows.fixed_batch == 0; batch /= 2) {
    if (engine.fits(*plan_rows(engine, rows, batch))) return batch;
  }
  const int64_t least = rows.least_batch;
  engine.require_fit(*plan_rows(engine, rows, least),
                     least == 1 ? "Predicting one example"
                                : cat({"Predicting the model's smallest batch, of ", least, ","}));
  return least;
}

}  // namespace ferry::runtime
