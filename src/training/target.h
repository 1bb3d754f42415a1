// What a model is to give for each example, and how its miss is measured.
#pragma once

#include <cstdint>

#include "core/shape.h"

namespace ferry::training {

enum class LossKind { cross_entropy, mse, mae };

struct Target {
  Shape shape;               // of one example's
  bool has_indices = false;  // of classes, from 0; otherwise it has numbers
  int64_t classes = 0;       // 0 for as many as the model has
};

}  // namespace ferry::training
