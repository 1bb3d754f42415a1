#pragma once

#include "cpu/kernels/kernels.h"
#include "cpu/weight_cache.h"
#include "runtime/backend.h"

namespace ferry::cpu {

// The fast path: float32, threaded, on packed weights.
class CpuBackend final : public runtime::Backend {
 public:
  CpuBackend(const Kernels& kernels, int threads) : kernels_(kernels), pool_(threads) {}

  int threads() const { return pool_.size(); }

  bool supports(const ops::Call& call) const override;
  std::unique_ptr<runtime::Executable> compile(const passes::Segment& segment) override;

 private:
  const Kernels& kernels_;
  ThreadPool pool_;
  WeightCache cache_;
};

}  // namespace ferry::cpu
