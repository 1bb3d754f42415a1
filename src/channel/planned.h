// What a worker's plan says of the stream, and the loops that move arrays accordingly.
#pragma once

#include "channel/batch_cursor.h"
#include "channel/channel.h"
#include "core/dtype.h"

namespace ferry::channel {

struct PlannedOutput {
  Shape shape;
  Extent extent;
  DType stored;
};

struct Planned {
  int64_t batch;
  std::vector<PlannedOutput> outputs;

  std::vector<Extent> extents() const;
  int64_t elements() const;  // of all the outputs, and never enough to overflow as bytes
};

// Gives a crash error for a plan that is impossible, or whose outputs do not all have `rows`.
Planned read_plan(const Json& plan, std::optional<int64_t> rows);

DType stored_type(const Json& name);

// For a result. The system would grant the memory, and kill R as it was filled.
void check_room_for(int64_t bytes);

// Sends what fits, by calling fill(array, patch, target). Says whether anything moved.
template <class TypeOf, class Fill>
bool send_patches(Channel& channel, BatchCursor& cursor, TypeOf type_of, Fill fill) {
  bool moved = false;
  while (!cursor.is_done()) {
    const size_t array = cursor.array();
    const int64_t unit = size_of(type_of(array));
    Room room = channel.writable(unit);
    if (room.bytes == 0) break;
    channel.wrote(unit * cursor.advance(room.bytes / unit, [&](Patch patch) {
      fill(array, patch, room.data);
      room.data += patch.columns * patch.rows * unit;
    }));
    moved = true;
  }
  channel.flush();
  return moved;
}

// Takes all that has come, by calling take(array, patch, source).
template <class TypeOf, class Take>
bool receive_patches(Channel& channel, BatchCursor& cursor, TypeOf type_of, Take take) {
  bool moved = false;
  for (std::string_view arrived = channel.readable(); !arrived.empty();
       arrived = channel.readable(), moved = true) {
    if (cursor.is_done()) refuse_garbage("too many results");
    const size_t array = cursor.array();
    const int64_t unit = size_of(type_of(array));
    const int64_t limit = static_cast<int64_t>(arrived.size()) / unit;
    if (limit == 0) refuse_garbage("a part of a number");
    const char* source = arrived.data();
    channel.consumed(unit * cursor.advance(limit, [&](Patch patch) {
      take(array, patch, source);
      source += patch.columns * patch.rows * unit;
    }));
  }
  return moved;
}

}  // namespace ferry::channel
