// Kernels cannot throw, so they leave a record of a number that they could not take.
#pragma once

#include "cuda/plugin/launches.h"

namespace ferry::cuda {

// Gives an input error. It has `on_gpu` set if single precision would have taken the number.
void raise_misfit(const FerryMisfit& misfit);

}  // namespace ferry::cuda
