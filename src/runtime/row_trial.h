// Running a model whose rows could not be proved independent, and trying whether they are.
#pragma once

#include "runtime/batching.h"

namespace ferry::runtime {

// A tensor for each input or output, with a row for each example. A shared input has one too.
using Rows = std::vector<Tensor>;

// Whether `count` rows fit at once, beside the copies that run_together() holds.
bool fits_together(Engine& engine, const RowModel& model, int64_t count);

// Runs all the rows as one batch. If the model turns out not to take so many, or memory runs short,
// each half is run on its own.
Rows run_together(Engine& engine, const RowModel& model, const Rows& inputs,
                  Stopwatch* stopwatch = nullptr);

// Runs each half of the rows on its own, and says whether every answer stays within `tolerance` of
// `outputs`, as a relative error.
bool try_halves(Engine& engine, const RowModel& model, const Rows& inputs, const Rows& outputs,
                double tolerance);

// Runs a few of the rows again: alone, reordered, in other batches and beside two examples
// that are `made_up`. Gives how many rows it tried, or nothing if some answer moved from
// `outputs` by more than `tolerance`.
std::optional<int64_t> try_rows(Engine& engine, const RowModel& model, const Rows& inputs,
                                const Rows& outputs, const Rows& made_up, double tolerance);

}  // namespace ferry::runtime
