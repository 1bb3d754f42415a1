// The weights that train, and what AdamW or SGD remembers of them. Both are as PyTorch has them.
#pragma once

#include "training/machine.h"

namespace ferry::training {

struct Method {
  enum class Kind { adamw, sgd };

  // With PyTorch's defaults.
  static Method adamw() { return {Kind::adamw, 0.01, 0.9}; }
  static Method sgd() { return {Kind::sgd, 0, 0}; }

  // How many numbers it remembers of each weight.
  int moments() const { return kind == Kind::adamw ? 2 : momentum != 0 ? 1 : 0; }

  // Steps count from 1.
  runtime::WeightUpdate update_at(int64_t step, double rate) const;

  Kind kind;
  double penalty;
  double momentum;  // for AdamW, that of the mean
};

// One for each weight. A weight whose gradient has no data is left alone, and does not decay.
using Gradients = std::vector<Tensor>;

class Optimizer {
 public:
  virtual ~Optimizer() = default;

  // Where plans read them.
  virtual const std::vector<Tensor>& weights() const = 0;

  // Where plans must put the gradients. None, if those may lie anywhere in host memory.
  virtual Gradients places() const { return {}; }

  // In host memory: the weights if `kind` is 0, and otherwise one of their moments.
  virtual std::vector<Tensor> state(int kind) const = 0;
  virtual void restore(int kind, const std::vector<Tensor>& values) = 0;

  // For all but the last part of a batch. The first call takes as much memory as the weights have.
  virtual void accumulate(const Gradients& gradients) = 0;

  // With what was accumulated. Steps count from 1. False if a weight is no longer finite.
  virtual bool step(const Gradients& gradients, int64_t number, double rate) = 0;
};

// It copies the weights, and uses the machine's threads.
std::unique_ptr<Optimizer> make_host_optimizer(const std::vector<Tensor>& weights, Method method,
                                               Machine& machine);

// It keeps all in the memory of the machine's GPU, with room for the gradients.
std::unique_ptr<Optimizer> make_gpu_optimizer(const std::vector<Tensor>& weights, Method method,
                                              const Machine& machine);

}  // namespace ferry::training
