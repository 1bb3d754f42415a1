#pragma once

#include "cpu/cpu_backend.h"

namespace ferry::cpu {

// Of the CPU's kernels, only that for trees takes float64. This offers it the calls that the CPU
// back end does not hold, and shares that one's threads and packed weights.
class WideTreesBackend final : public runtime::Backend {
 public:
  explicit WideTreesBackend(std::shared_ptr<CpuBackend> cpu) : cpu_(std::move(cpu)) {}

  bool holds(DType /*stored*/) const override { return true; }
  bool supports(const ops::Call& call) const override {
    return ops::operator_of(call.node).splits && cpu_->supports(call);
  }
  std::unique_ptr<runtime::Executable> compile(const passes::Segment& segment) override {
    return cpu_->compile(segment);
  }
  std::unique_ptr<runtime::Executable> compile_for_one_thread(
      const passes::Segment& segment) override {
    return cpu_->compile_for_one_thread(segment);
  }

 private:
  std::shared_ptr<CpuBackend> cpu_;
};

}  // namespace ferry::cpu
