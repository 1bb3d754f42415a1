#pragma once

#include "cpu/cpu_executable.h"

namespace ferry::cpu {

// The fast path: float32, threaded, on packed weights.
class CpuBackend final : public runtime::Backend {
 public:
  // With `may_grow_weights`, it may spend up to four times a weight's memory to save arithmetic.
  CpuBackend(const Kernels& kernels, int threads, bool may_grow_weights = true)
      : kernels_(kernels), pool_(threads), may_grow_weights_(may_grow_weights) {}

  int threads() const { return pool_.size(); }

  bool holds(DType stored) const override {
    return stored == DType::f32 || (!is_float(stored) && stored != DType::string);
  }
  bool supports(const ops::Call& call) const override;
  std::unique_ptr<runtime::Executable> compile(const passes::Segment& segment) override;

  ThreadPool* pool() override { return &pool_; }
  std::unique_ptr<runtime::Executable> compile_for_one_thread(
      const passes::Segment& segment) override;

 private:
  std::unique_ptr<runtime::Executable> compile_for(const passes::Segment& segment,
                                                   ThreadPool& runners);

  const Kernels& kernels_;
  ThreadPool pool_;
  ThreadPool caller_alone_{1};
  bool may_grow_weights_;
  lowering::WeightCache cache_;
};

}  // namespace ferry::cpu
