// How one call's rows are divided into batches, as far as their proof allows.
#pragma once

#include "runtime/tiling.h"
#include "worker/workload.h"

namespace ferry::worker {

struct Division {
  int64_t rows = 0;
  int64_t batch = 0;  // rows that cross to and from R together
  std::optional<runtime::Tiling> tiling = std::nullopt;
  std::string doubt = {};                         // why the rows must go on trial, if they must
  std::shared_ptr<int64_t> rows_tried = nullptr;  // with a doubt: as ShapeReader has it
};

struct BatchWishes {
  int64_t usual;                  // on this device
  std::optional<int64_t> chosen;  // by the user
  int64_t most;                   // lowered after a GPU has run out of memory
};

// For `count` of the reader's latest rows. Gives an input error if they mix.
Division divide_rows(runtime::Engine& engine, ShapeReader& shapes, const runtime::RowModel& rows,
                     int64_t count, const BatchWishes& wishes);

}  // namespace ferry::worker
