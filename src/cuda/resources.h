// What the plans of one CUDA back end share.
#pragma once

#include "cuda/device.h"
#include "lowering/weights.h"

namespace ferry::cuda {

// Memory that is kept from run to run, and grows when a run needs more.
struct Reserve {
  Memory memory;
  int64_t bytes = 0;
};

struct Resources {
  std::shared_ptr<Device> device;  // null for plans that are only measured
  bool tf32 = false;
  bool half = false;              // whether products take their factors as 16-bit floats
  bool separate_buffers = false;  // for checkers, from which one arena would hide an overrun
  lowering::WeightCache weights;
  Reserve arena;
  Reserve staging;
};

}  // namespace ferry::cuda
