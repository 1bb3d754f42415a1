// The gradients of products, convolutions, pooling and batch norm, and the operators in which they
// are written. Those exist only while a model trains.
#pragma once

#include "ops/families.h"
#include "ops/gradient.h"
#include "ops/window.h"

namespace ferry::ops::training {

Gradient::Values gemm_gradient(const Call& call, Gradient& g);
Gradient::Values matmul_gradient(const Call& call, Gradient& g);
Gradient::Values conv_gradient(const Call& call, Gradient& g);
Gradient::Values transposed_conv_gradient(const Call& call, Gradient& g);
Gradient::Values max_pool_gradient(const Call& call, Gradient& g);
Gradient::Values average_pool_gradient(const Call& call, Gradient& g);
Gradient::Values lp_pool_gradient(const Call& call, Gradient& g);
Gradient::Values frozen_batch_norm_gradient(const Call& call, Gradient& g);

// Each follows the declaration that it names, and may copy it.
void declare_after_conv(Table& table);
void declare_after_transposed_conv(Table& table);
void declare_after_max_pool(Table& table);
void declare_after_batch_norm(Table& table);

// Takes the gradient of a convolution with this window back to its input.
Gradient::Value spread_gradient(Gradient& g, const Gradient::Value& gradient,
                                const Gradient::Value& weights, const Window& window,
                                int64_t groups);

// The window of the forward operator: for ferry.ConvWeightGradient, and for a pooling's gradient.
Window filter_gradient_window(const Call& call);
Window pool_gradient_window(const Call& call);

// Where in a plane MaxPool takes its result from. Negative if the window lies wholly in the
// padding.
int64_t offset_of_largest(const double* plane, const Ints& offsets);

// The call as an operator with one input of this shape would see it.
inline Window window_over(const Shape& image, Node node, Window (*find)(const Call&)) {
  node.inputs.resize(1);
  return find({node, {Tensor::placeholder({DType::f32, image})}});
}

}  // namespace ferry::ops::training
