#pragma once

#include "cpu/kernels/kernels.h"
#include "cpu/weight_cache.h"
#include "runtime/backend.h"

namespace ferry::cpu {

// The fast path: float32, threaded, on packed weights.
class CpuBackend final : public runtime::Backend {
 public:
  // With `may_grow_weights`, it may spend up to four times a weight's memory to save arithmetic.
  CpuBackend(const Kernels& kernels, int threads, bool may_grow_weights = true)
      : kernels_(kernels), pool_(threads), may_grow_weights_(may_grow_weights) {}

  int threads() const { return pool_.size(); }

  bool supports(const ops::Call& call) const override;
  std::unique_ptr<runtime::Executable> compile(const passes::Segment& segment) override;

 private:
  const Kernels& kernels_;
  ThreadPool pool_;
  bool may_grow_weights_;
  WeightCache cache_;
};

}  // namespace ferry::cpu
