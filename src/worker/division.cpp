#include "worker/division.h"

#include <algorithm>

#include "runtime/row_trial.h"
#include "worker/log.h"

namespace ferry::worker {
namespace {

using passes::Proof;

int64_t batch_that_fits(runtime::Engine& engine, const runtime::RowModel& rows, int64_t wanted) {
  const int64_t batch = runtime::fit_batch(engine, rows, wanted);
  if (batch < wanted && rows.fixed_batch == 0)
    log_line({"Memory is short: batches have ", batch, " rows, not ", wanted, "."});
  return batch;
}

// The least certain of the proofs for batches of these sizes.
Proof proof_for(ShapeReader& shapes, const runtime::RowModel& rows, const Ints& sizes) {
  Proof worst = rows.proof;
  for (const int64_t size : sizes) {
    std::optional<Proof> proof = shapes.proof_at(size);
    if (!proof && rows.fixed_batch == 0)
      proof = {Proof::Verdict::unknown, cat({"The model does not run on ", size, " examples."})};
    if (proof && proof->verdict > worst.verdict) worst = *proof;
  }
  if (worst.verdict == Proof::Verdict::mixed)
    fail(ErrorKind::input, {worst.reason}, runtime::kRunRemedy);
  return worst;
}

}  // namespace

Division divide_rows(runtime::Engine& engine, ShapeReader& shapes, const runtime::RowModel& rows,
                     int64_t count, const BatchWishes& wishes) {
  const int64_t wanted =
      std::min({wishes.chosen.value_or(wishes.usual), wishes.most, std::max<int64_t>(count, 1)});
  Proof proof = proof_for(shapes, rows, {count});
  if (proof.holds()) {
    // Several tiles run at once, which a caller who chose the batch has not allowed.
    const bool is_chosen = wishes.chosen && rows.fixed_batch == 0;
    std::optional<runtime::Tiling> tiling;
    if (!is_chosen && runtime::may_tile(engine, rows, count))
      tiling = runtime::plan_tiles(engine, rows, shapes.least_tile(engine), count);
    const int64_t batch = tiling ? tiling->batch : batch_that_fits(engine, rows, wanted);
    proof = proof_for(shapes, rows, tiling ? Ints{tiling->tile} : Ints{batch, count % batch});
    if (proof.holds()) return {count, batch, std::move(tiling)};
  }
  // A trial can miss, so the rows stay together where they can.
  const bool runs_whole = count > rows.least_batch && count <= wishes.most &&
                          shapes.proof_at(count) && runtime::fits_together(engine, rows, count);
  const int64_t batch =
      runs_whole ? count : batch_that_fits(engine, rows, std::min(wanted, wishes.usual));
  return {count, batch, std::nullopt, proof.reason, shapes.rows_tried()};
}

}  // namespace ferry::worker
