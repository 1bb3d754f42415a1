// Reductions, for the rules that need one along the way.
#pragma once

#include "cuda/cuda_lowering.h"

namespace ferry::cuda {

// As FerryReduction has it. The views are dense.
struct Reduction {
  FerryReductionKind kind;
  FerryStrands strands;
  View x;
  View centers = {};
  View factors = {};
  float divisor = 1;
  bool takes_root = false;
};

void emit_reduction(CudaLowering& lowering, const Reduction& reduction, const View& y);

}  // namespace ferry::cuda
