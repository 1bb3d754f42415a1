// All that the rest of ferry sees of CUDA.
#pragma once

#include "runtime/device.h"

namespace ferry::cuda {

extern const runtime::Platform kPlatform;

}  // namespace ferry::cuda
