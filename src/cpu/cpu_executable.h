// A segment compiled for the CPU. Its inputs, outputs and the model's own constants are used where
// they lie, and its temporaries are in the plan's workspace.
#pragma once

#include "cpu/kernels/kernels.h"
#include "lowering/schedule.h"

namespace ferry::cpu {

using lowering::BufferId;
using lowering::kNoBuffer;
using runtime::ThreadPool;

struct Frame : lowering::Addresses {
  const Kernels& kernels;
  ThreadPool& pool;
};

class CpuExecutable final : public lowering::Schedule<Frame> {
 public:
  CpuExecutable(const Kernels& kernels, ThreadPool& runners)
      : kernels_(kernels), runners_(runners) {}

  const Kernels& kernels() const { return kernels_; }
  int threads() const { return runners_.size(); }

  // Numbers that a rule has worked out, which this plan holds for itself.
  BufferId add_table(const Tensor& values);

  // Counts the work of multiplying `rows` by packed weights, `times` over.
  void add_effort(int64_t rows, int64_t weights, int64_t times);

  // Call once, after the last step is added.
  void lay_out();

  runtime::Effort effort() const override { return effort_; }
  void prepare() override;
  void start(const runtime::Borders& borders, char* workspace,
             runtime::Stopwatch* stopwatch) override;

 private:
  const Kernels& kernels_;
  ThreadPool& runners_;
  runtime::Effort effort_;
};

}  // namespace ferry::cpu
