// Laying buffers out in one arena, so that those never alive together share memory.
#pragma once

#include <cstdint>
#include <vector>

#include "core/shape.h"

namespace ferry::runtime {

struct Lifetime {
  int64_t bytes;
  size_t first_step;
  size_t last_step;  // inclusive

  static Lifetime unused(int64_t bytes) { return {bytes, SIZE_MAX, 0}; }
  bool is_used() const { return first_step != SIZE_MAX; }

  // Steps must come in order.
  void include(size_t step) {
    if (!is_used()) first_step = step;
    last_step = step;
  }
};

struct MemoryPlan {
  Ints offsets;
  int64_t bytes = 0;
};

MemoryPlan plan_memory(const std::vector<Lifetime>& buffers, int64_t alignment = 64);

}  // namespace ferry::runtime
