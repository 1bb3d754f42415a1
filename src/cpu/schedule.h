// A compiled segment: a list of steps over numbered buffers.
#pragma once

#include "cpu/kernels/kernels.h"
#include "cpu/weight_cache.h"
#include "runtime/backend.h"
#include "runtime/memory_plan.h"

namespace ferry::cpu {

using BufferId = int;
constexpr BufferId kNoBuffer = -1;

// What a step has while it runs.
struct Frame {
  const Kernels& kernels;
  ThreadPool& pool;
  std::vector<char*> addresses;

  template <class T = float>
  T* at(BufferId id) const {
    return id == kNoBuffer ? nullptr : reinterpret_cast<T*>(addresses[id]);
  }
};

using Action = std::function<void(const Frame&)>;

class Schedule final : public runtime::Executable {
 public:
  Schedule(const Kernels& kernels, ThreadPool& runners, ThreadPool& packers)
      : kernels_(kernels), runners_(runners), packers_(packers) {}

  const Kernels& kernels() const { return kernels_; }
  int threads() const { return runners_.size(); }

  BufferId add_temporary(int64_t bytes);
  BufferId add_border(passes::ValueId value);
  BufferId add_constant(const Tensor& tensor, int64_t own_bytes);  // 0 if the model holds it
  BufferId add_weights(std::shared_ptr<PackedWeights> weights);

  // Moves a temporary of these `bytes` to where the plan expects `value`. False for any other
  // buffer.
  bool move_to_border(BufferId id, int64_t bytes, passes::ValueId value);

  // A temporary lives from the first step that uses it to the last.
  void add_step(const passes::Operation& operation, Action action,
                const std::vector<BufferId>& used, bool flushes_subnormals = false);

  // Counts the work of multiplying `rows` by packed weights, `times` over.
  void add_effort(int64_t rows, int64_t weights, int64_t times);

  // Call once, after the last step is added.
  void lay_out();

  runtime::Needs needs() const override { return needs_; }
  runtime::Effort effort() const override { return effort_; }
  void prepare() override;
  void start(const runtime::Borders& borders, char* workspace,
             runtime::Stopwatch* stopwatch) override;

 private:
  struct Buffer {
    enum class Kind { temporary, border, constant, weights };
    Kind kind = Kind::temporary;
    runtime::Lifetime life = runtime::Lifetime::unused(0);
    int64_t place = 0;  // an offset in the workspace, or a border's ValueId
    Tensor constant;
    std::shared_ptr<PackedWeights> weights;
  };

  struct Step {
    const passes::Operation& operation;
    Action action;
    bool flushes_subnormals;
  };

  BufferId add_buffer(Buffer::Kind kind);

  const Kernels& kernels_;
  ThreadPool& runners_;
  ThreadPool& packers_;
  std::vector<Buffer> buffers_;
  std::vector<Step> steps_;
  runtime::Needs needs_;
  runtime::Effort effort_;
};

}  // namespace ferry::cpu
