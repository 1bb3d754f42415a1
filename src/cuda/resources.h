// What the plans of one CUDA back end share.
#pragma once

#include <functional>

#include "cuda/device.h"
#include "runtime/weight_cache.h"

namespace ferry::cuda {

// A constant that stays on the GPU.
struct Resident {
  using Maker = std::function<Tensor()>;

  Resident(Tensor from, int64_t size, bool verbatim, Maker maker)
      : source(std::move(from)), bytes(size), is_verbatim(verbatim), make(std::move(maker)) {}

  Tensor source;
  int64_t bytes;
  bool is_verbatim;  // so that making it allocates nothing
  Maker make;        // gives its elements, on the host
  Memory memory;     // null until it has been uploaded
};

// Memory that is kept from run to run, and grows when a run needs more.
struct Reserve {
  Memory memory;
  int64_t bytes = 0;
};

struct Resources {
  std::shared_ptr<Device> device;  // null for plans that are only measured
  bool tf32 = false;
  bool separate_buffers = false;  // for checkers, from which one arena would hide an overrun
  runtime::WeightCache<Resident> residents;
  Reserve arena;
  Reserve staging;
};

}  // namespace ferry::cuda
