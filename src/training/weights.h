// Which of a graph's numbers were learnt, and how PyTorch would draw them afresh.
//
// A file does not say. So a tensor counts as learnt by the layer that takes it, or, where it is
// only added or multiplied, by what comes before and after and by what its numbers look like.
#pragma once

#include "training/lineage.h"

namespace ferry::training {

// Each is its letter in the table of layers.
enum class Role : char {
  kernel = 'k',
  bias = 'b',
  recurrent = 'r',
  embedding = 'e',
  position = 'p',  // or a class token
  scale = 's',
  shift = 'z',
  slope = 'l',
  mean = 'm',  // this and `variance` are running statistics, which take no gradient
  variance = 'v',
  held = 'h',  // the constant shift of a batch norm that learns nothing
};

// One use of a stored tensor.
struct Weight {
  std::string name;
  Role role;
  std::vector<std::string> layers;  // that which uses it, and those that bring it there
  std::string product = {};         // for a kernel and its bias: the value that the kernel makes
  int64_t fan_in = 1;
  int64_t padding_row = -1;  // of an embedding; it stays zero

  bool is_statistic() const { return role == Role::mean || role == Role::variance; }
};

// A layer whose learnt numbers ferry cannot change.
struct Obstacle {
  const Node* node;
  const char* reason;  // what the layer is
};

struct Learnt {
  std::vector<Weight> weights;  // in running order
  std::vector<Obstacle> obstacles;
};

Learnt find_learnt(const Lineage& lineage);

// It draws from core/noise.h.
Tensor fresh_values(const Weight& weight, const TensorType& type);

}  // namespace ferry::training
