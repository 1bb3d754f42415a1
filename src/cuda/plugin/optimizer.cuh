// One step of AdamW or SGD, with a thread for each weight.
#pragma once

#include <cfloat>
#include <cmath>

#include "launch.cuh"

namespace ferry::plugin {

struct Updating {
  int64_t threads;
  FerryUpdate update;
  int* is_spoilt;  // set if a weight or a square is no longer finite
};

static __global__ void update_weights(const Updating p) {
  const int64_t i = thread_number();
  if (i >= p.threads) return;
  const FerryUpdate& u = p.update;
  float weight = u.weights[i];
  float direction = u.gradients[i];
  float square = 0;
  if (u.squares != nullptr) {
    square = u.squares[i] += u.square_share * (direction * direction - u.squares[i]);
    const float mean = u.means[i] += u.mean_share * (direction - u.means[i]);
    direction = mean / (sqrtf(square) + u.epsilon);
    weight -= u.decay * weight;
  } else {
    direction += u.decay * weight;
    if (u.means != nullptr) direction = u.means[i] = u.momentum * u.means[i] + direction;
  }
  u.weights[i] = weight -= u.rate * direction;
  // Threads that write here all write the same.
  if (!(fabsf(weight) <= FLT_MAX && square <= FLT_MAX)) *p.is_spoilt = 1;
}

inline void launch(const FerryUpdate& update, int* is_spoilt, cudaStream_t stream) {
  launch_threads(update_weights, Updating{update.count, update, is_spoilt}, stream);
}

}  // namespace ferry::plugin
