// Dividing rows into batches that the model accepts and that fit in memory.
#pragma once

#include "runtime/engine.h"
#include "runtime/row_model.h"

namespace ferry::runtime {

// The largest batch that fits, halving from `wanted`; a memory error if even one example does not.
int64_t fit_batch(Engine& engine, const RowModel& rows, int64_t wanted);

// The plan for a batch of `count` rows. Its inputs may have more, which are padding.
std::shared_ptr<Plan> plan_rows(Engine& engine, const RowModel& rows, int64_t count,
                                SideBySide side_by_side = {});

}  // namespace ferry::runtime
