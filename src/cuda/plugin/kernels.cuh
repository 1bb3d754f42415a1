// The table of what can be launched.
#pragma once

#include "context.cuh"
#include "lookup.cuh"
#include "strands.cuh"
#include "window.cuh"

namespace ferry::plugin {

template <class Description>
void enqueue(FerryContext* context, const Description* description) {
  launch(*description, context->compute());
}

inline void multiply(FerryContext* context, const FerryProduct* product) {
  context->blas().multiply(*product);
}

const FerryKernels kKernels = {
    guarded<enqueue<FerryMap>>,
    guarded<enqueue<FerryFinish>>,
    guarded<enqueue<FerryWindow>>,
    guarded<enqueue<FerryStrands>>,
    guarded<enqueue<FerryResample>>,
    guarded<enqueue<FerryGather>>,
    guarded<multiply>,
};

}  // namespace ferry::plugin
