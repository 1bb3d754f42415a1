#include "worker/tried_run.h"

#include <algorithm>

#include "core/noise.h"
#include "core/progress.h"
#include "passes/storage.h"
#include "worker/example.h"

namespace ferry::worker {
namespace {

std::vector<Shape> shapes_of_rows(const runtime::RowModel& rows, int64_t count) {
  std::vector<Shape> shapes = rows.examples;
  for (Shape& shape : shapes) shape.insert(shape.begin(), count);
  return shapes;
}

runtime::Rows read_batch(const runtime::Engine& engine, const std::vector<Shape>& shapes,
                         channel::Link& link) {
  runtime::Rows inputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const DType type = passes::storage_type(engine.graph().inputs[i].dtype, engine.precision());
    link.read_rows(inputs.emplace_back(type, shapes[i]), os::kUnlimited,
                   Tensor(type, shapes[i]).data());
  }
  return inputs;
}

// A trial takes about a dozen small runs. A server's small calls are spared it once enough rows
// have passed, since each still runs whole.
bool needs_trial(const runtime::RowModel& rows, const Division& division, int64_t rows_tried) {
  constexpr int64_t kEnoughRows = 16;
  constexpr int64_t kLargeCall = 100;
  return rows_tried < kEnoughRows || division.batch < division.rows ||
         division.rows >= kLargeCall * rows.least_batch;
}

// Noise is held still meanwhile, so a random model's outputs are first made again.
bool passes_trial(runtime::Engine& engine, const runtime::RowModel& rows, const Trial& trial,
                  const runtime::Rows& inputs, runtime::Rows outputs, bool halves, bool samples) {
  const bool is_noisy = noise::is_seeded();
  const noise::Seeding still;
  if (is_noisy) outputs = runtime::run_together(engine, rows, inputs);
  if (halves && !runtime::try_halves(engine, rows, inputs, outputs, trial.tolerance)) return false;
  if (!samples) return true;
  const runtime::Rows made_up = example_inputs(trial.model, shapes_of_rows(rows, 2));
  const std::optional<int64_t> tried =
      runtime::try_rows(engine, rows, inputs, outputs, made_up, trial.tolerance);
  trial.rows_tried += tried.value_or(0);
  return tried.has_value();
}

}  // namespace

void run_on_trial(runtime::Engine& engine, const runtime::RowModel& rows, const Division& division,
                  const Trial& trial, channel::Link& link, runtime::Stopwatch* stopwatch) {
  const bool tries_some = stopwatch == nullptr && needs_trial(rows, division, trial.rows_tried);
  // A sample would miss the rare row that takes a branch, or that matters once rows are divided.
  const bool tries_all = stopwatch == nullptr && (rows.is_staged || division.batch < division.rows);
  for (int64_t done = 0; done < division.rows;) {
    const int64_t count = std::min(division.batch, division.rows - done);
    const runtime::Rows inputs = read_batch(engine, shapes_of_rows(rows, count), link);
    noise::begin_batch(done, count);
    const runtime::Rows outputs = runtime::run_together(engine, rows, inputs, stopwatch);
    const bool samples = tries_some && done == 0;
    if ((tries_all || samples) &&
        !passes_trial(engine, rows, trial, inputs, outputs, tries_all, samples)) {
      trial.rows_tried = 0;
      fail(ErrorKind::input,
           {division.doubt, " In a trial, an example's answer changed with its batch."},
           runtime::kRunRemedy);
    }
    for (const Tensor& output : outputs)
      link.write_rows(output, os::kUnlimited, Tensor(output.dtype(), output.shape()).data());
    progress::set_rows(done += count);
  }
}

}  // namespace ferry::worker
