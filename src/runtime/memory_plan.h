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
};

struct MemoryPlan {
  Ints offsets;  // each on a cache line
  int64_t bytes = 0;
};

MemoryPlan plan_memory(const std::vector<Lifetime>& buffers);

}  // namespace ferry::runtime
