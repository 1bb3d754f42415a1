// The table of what can be launched.
#pragma once

#include "attention.cuh"
#include "cells.cuh"
#include "context.cuh"
#include "dropout.cuh"
#include "halves.cuh"
#include "lookup.cuh"
#include "scatter.cuh"
#include "spread.cuh"

namespace ferry::plugin {

template <class Description>
void enqueue(FerryContext* context, const Description* description) {
  launch(*description, context->compute());
}

inline void spread(FerryContext* context, const FerryWindow* window) {
  launch_spreading(*window, context->compute());
}

inline void multiply(FerryContext* context, const FerryProduct* product) {
  context->blas().multiply(*product);
}

const FerryKernels kKernels = {
    guarded<enqueue<FerryMap>>,
    guarded<enqueue<FerryChain>>,
    guarded<enqueue<FerryFinish>>,
    guarded<enqueue<FerryNarrowing>>,
    guarded<enqueue<FerryRangeCheck>>,
    guarded<enqueue<FerryWindow>>,
    guarded<spread>,
    guarded<enqueue<FerryReduction>>,
    guarded<enqueue<FerrySoftmax>>,
    guarded<enqueue<FerryScores>>,
    guarded<enqueue<FerryStandardization>>,
    guarded<enqueue<FerryResample>>,
    guarded<enqueue<FerryGather>>,
    guarded<enqueue<FerryPlaces>>,
    guarded<enqueue<FerryScatter>>,
    guarded<enqueue<FerryDropout>>,
    guarded<enqueue<FerryCellStep>>,
    guarded<enqueue<FerryCellGradient>>,
    guarded<multiply>,
};

}  // namespace ferry::plugin
