// Views as cuBLAS takes them, and their products.
#pragma once

#include "cuda/rules/epilogue.h"

namespace ferry::cuda {

struct Matrices {
  View view;  // batch x rows x columns
  bool transposed;
  int64_t row_stride;
  std::shared_ptr<const float> unit = nullptr;  // as a Factor's

  FerryMatrices at(const Frame& frame) const {
    return {frame.at<char>(view), transposed ? 1 : 0, row_stride, view.strides[0]};
  }
};

// Nothing unless cuBLAS could read the view as it lies, in this shape.
std::optional<Matrices> as_matrices(const View& view, const Shape& shape);

// A product's factor, which is copied if it must be. The view's last two axes are rows and columns,
// and the others broadcast to `batch`. `shape` has as many elements as that makes.
Matrices factor_matrices(CudaLowering& lowering, const View& view, const Shape& batch,
                         const Shape& shape);

// The same matrices, with rows and columns exchanged.
View turned(View view);

// c = alpha a b. `c` is not transposed.
struct Multiplication {
  FerryProduct at(const Frame& frame) const;

  // As a step of its own. An epilogue needs `c` to be dense, with a channel for each column.
  void emit(CudaLowering& lowering, const Epilogue& epilogue = {}) const;

  Matrices a, b, c;
  double alpha = 1;
};

}  // namespace ferry::cuda
