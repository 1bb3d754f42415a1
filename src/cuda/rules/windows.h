// Launches that slide a window over images with channels last, or spread one back.
#pragma once

#include "cuda/rules/epilogue.h"
#include "ops/window.h"

namespace ferry::cuda {

// Whether the call's first input has at most three axes for a window.
bool has_few_window_axes(const ops::Call& call);

// Over all the windows of `image`, with no addresses yet.
FerryWindow describe_window(FerryWindowKind kind, const ops::Window& window, const Shape& image,
                            int64_t groups = 1);

// Each is one launch over a whole batch. The views are as FerryWindow has them.
void emit_sliding(CudaLowering& lowering, const FerryWindow& described, const View& x,
                  const View& y, const View& weights = {}, const Epilogue& epilogue = {});
void emit_spreading(CudaLowering& lowering, FerryWindow described, const View& x, const View& y,
                    const View& weights = {}, const Epilogue& epilogue = {});

}  // namespace ferry::cuda
