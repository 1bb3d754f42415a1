// A run of rows that have not been proved independent, and so are tried as they go.
#pragma once

#include "channel/link.h"
#include "runtime/row_trial.h"
#include "worker/division.h"

namespace ferry::worker {

struct Trial {
  const Model& model;
  double tolerance;     // how far rounding may move an answer
  int64_t& rows_tried;  // that have passed, for this model and shape of example
};

// Gives an input error if the rows fail their trial. A run that is timed has none, since its
// answers are not used.
void run_on_trial(runtime::Engine& engine, const runtime::RowModel& rows, const Division& division,
                  const Trial& trial, channel::Link& link, runtime::Stopwatch* stopwatch);

}  // namespace ferry::worker
