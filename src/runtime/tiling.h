// Many rows run fastest in tiles: each thread takes a few rows through every layer on its own, so
// that their values stay in its cache and it never waits for another.
#pragma once

#include "runtime/batching.h"

namespace ferry::runtime {

struct Tiling {
  std::shared_ptr<Plan> plan;  // of one tile
  int64_t tile;                // rows
  int64_t batch;               // rows that cross to and from R together: whole tiles
  int64_t slots;               // batches that the start of the arena has room for
  Ints row_bytes;              // of each input, and then of each output, as stored

  // A lone row has one element in each of a batch's cache lines. So a batch of such tiles is first
  // parted into its rows, by way of one more slot.
  bool parts_rows() const { return tile == 1 && batch > 1; }
};

// The fewest rows of a tile, with which reading the weights takes little of its time.
int64_t least_tile(Engine& engine, const RowModel& rows);

// Nothing if `count` rows are too few to keep the threads evenly busy, or if memory is short. The
// threads should then share each layer.
std::optional<Tiling> plan_tiles(Engine& engine, const RowModel& rows, int64_t least_tile,
                                 int64_t count);

// Whether plan_tiles() could succeed, which costs nothing to tell.
bool may_tile(const Engine& engine, const RowModel& rows, int64_t count);

}  // namespace ferry::runtime
