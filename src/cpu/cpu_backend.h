#pragma once

#include "cpu/cpu_lowering.h"

namespace ferry::cpu {

// The fast path: float32, threaded, on packed weights.
class CpuBackend final : public runtime::Backend {
 public:
  CpuBackend(const Kernels& kernels, int threads, Packing packing = Packing::roomy,
             Rounding rounding = {})
      : kernels_(kernels), pool_(threads), packing_(packing), rounding_(rounding) {}

  Packing packing() const { return packing_; }
  Rounding rounding() const { return rounding_; }
  ThreadPool& all_threads() { return pool_; }
  int threads() const { return pool_.size(); }

  bool holds(DType stored) const override {
    return stored == DType::f32 || (!is_float(stored) && stored != DType::string);
  }
  bool supports(const ops::Call& call) const override;
  std::unique_ptr<runtime::Executable> compile(const passes::Segment& segment) override;

  // Each thread that ran on its own would pack every weight again.
  ThreadPool* pool() override { return packing_ == Packing::each_run ? nullptr : &pool_; }
  std::unique_ptr<runtime::Executable> compile_for_one_thread(
      const passes::Segment& segment) override;

 private:
  std::unique_ptr<runtime::Executable> compile_for(const passes::Segment& segment,
                                                   ThreadPool& runners);

  const Kernels& kernels_;
  ThreadPool pool_;
  ThreadPool caller_alone_{1};
  Packing packing_;
  Rounding rounding_;
  lowering::WeightCache cache_;
};

}  // namespace ferry::cpu
