#pragma once

#include <algorithm>

#include "core/progress.h"
#include "os/descriptor.h"

namespace ferry::os {

// Repeats `move(done, bytes)` until all is moved, in blocks small enough to show progress. It
// gives the bytes that it moved, or else a negative number and leaves the system's error.
template <class Move>
void move_in_blocks(int64_t bytes, std::string_view action, Move move) {
  constexpr int64_t kBlock = 8 << 20;
  for (int64_t done = 0; done < bytes;) {
    const int64_t moved = move(done, static_cast<size_t>(std::min(kBlock, bytes - done)));
    if (moved < 0) fail_system(ErrorKind::io, action);
    done += moved;
    progress::beat();
  }
}

}  // namespace ferry::os
