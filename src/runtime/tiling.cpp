#include "runtime/tiling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "passes/storage.h"

namespace ferry::runtime {
namespace {

// With fewer, a thread that is held up leaves the others idle for long.
constexpr int64_t kTilesForEachThread = 4;

// As many rows as stay in a core's own cache.
int64_t cached_rows(const RowModel& rows) {
  constexpr int64_t kCachedElements = 1 << 15;
  return std::clamp<int64_t>(kCachedElements / rows.widest, 1, 1024);
}

// Products take their rows six at a time.
int64_t in_sixes(int64_t rows) { return rows > 4 ? round_up(rows, 6) : rows; }

Ints row_bytes_of(const Engine& engine, const RowModel& rows) {
  Ints bytes;
  const auto add = [&](DType type, const Shape& shape) {
    bytes.push_back(element_count(shape) * size_of(passes::storage_type(type, engine.precision())));
  };
  for (size_t i = 0; i < rows.examples.size(); ++i)
    add(engine.graph().inputs[i].dtype, rows.examples[i]);
  for (const TensorType& output : rows.outputs) add(output.dtype, output.shape);
  return bytes;
}

}  // namespace

bool may_tile(const Engine& engine, const RowModel& rows, int64_t count) {
  return engine.pool() != nullptr && rows.proof.holds() &&
         count >= kTilesForEachThread * engine.pool()->size() * rows.least_batch;
}

int64_t least_tile(Engine& engine, const RowModel& rows) {
  if (rows.fixed_batch > 0) return rows.fixed_batch;
  constexpr double kUsesOfEachWeight = 64;
  const Effort effort = plan_rows(engine, rows, 1)->effort();
  const auto wanted =
      effort.multiply_adds > 0
          ? std::lround(kUsesOfEachWeight * effort.weights_read / effort.multiply_adds) *
                rows.least_batch
          : cached_rows(rows);
  return in_sixes(std::max<int64_t>(wanted, rows.least_batch));
}

std::optional<Tiling> plan_tiles(Engine& engine, const RowModel& rows, int64_t least_tile,
                                 int64_t count) {
  const int threads = engine.pool()->size();
  const bool is_fixed = rows.fixed_batch > 0;
  const int64_t most_tile = count / (kTilesForEachThread * threads);
  if (least_tile > most_tile) return std::nullopt;
  // Sizes are doubled, so that there are few of them and few plans to make.
  int64_t tile = least_tile;
  while (!is_fixed && in_sixes(2 * tile) <= std::min(most_tile, cached_rows(rows) * 5 / 4))
    tile = in_sixes(2 * tile);

  // R reads a run of each column for each batch, so short runs waste its cache lines.
  constexpr int64_t kRowsInALine = 8;
  constexpr int64_t kLeastBytes = 256 << 10;
  constexpr int64_t kMostBytes = 16 << 20;
  Ints row_bytes = row_bytes_of(engine, rows);
  const int64_t tile_bytes = tile * std::accumulate(row_bytes.begin(), row_bytes.end(), int64_t{1});
  constexpr int64_t kEnoughRows = 4096;
  const int64_t wanted = std::max(ceil_div(kRowsInALine, tile),
                                  std::min(kLeastBytes / tile_bytes, kEnoughRows / tile));
  const int64_t tiles =
      is_fixed ? 1
               : std::max<int64_t>(std::min({wanted, kMostBytes / tile_bytes, count / tile}), 1);
  Tiling tiling{nullptr, tile, tiles * tile, ceil_div(threads, tiles) + 1, std::move(row_bytes)};
  const int64_t slots = tiling.slots + (tiling.parts_rows() ? 1 : 0);
  tiling.plan = plan_rows(engine, rows, tile, {threads, slots * tiles * tile_bytes});
  return engine.fits(*tiling.plan) ? std::optional(std::move(tiling)) : std::nullopt;
}

}  // namespace ferry::runtime
