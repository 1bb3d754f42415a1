// Runs rows from the stream in tiles, and sends their results back in order.
#pragma once

#include "channel/link.h"
#include "runtime/tiling.h"

namespace ferry::worker {

void run_in_tiles(runtime::Engine& engine, const runtime::RowModel& model,
                  const runtime::Tiling& tiling, int64_t rows, channel::Link& link,
                  runtime::Stopwatch* stopwatch);

}  // namespace ferry::worker
