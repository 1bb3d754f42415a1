// Which of a graph's learnt weights the user's `layers` stand for.
#pragma once

#include "training/course.h"

namespace ferry::training {

// `whole` has all the model's layers, and `learnt` the weights of those that lead to the loss. A
// new head is always chosen. Gives an error if nothing is, or if a chosen layer cannot train.
std::vector<Weight> choose_weights(const Graph& whole, const Learnt& learnt, const Aim& aim,
                                   bool has_new_head);

// Whether it is the kernel or the bias of the last dense layer or convolution.
bool is_in_head(const Learnt& learnt, const Weight& weight);

// Gives an unsupported error that names them, if there are any.
void refuse_obstacles(const std::vector<Obstacle>& obstacles);

}  // namespace ferry::training
