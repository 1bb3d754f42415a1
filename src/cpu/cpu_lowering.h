// What the CPU adds to the shared lowering. Its kernels take whole buffers in one of two layouts,
// and weights that are packed for them.
#pragma once

#include "cpu/cpu_executable.h"
#include "lowering/lowering.h"
#include "ops/padding.h"

namespace ferry::cpu {

using lowering::Layout;
using lowering::recipe_of;
using lowering::View;
using passes::FusedOperation;
using passes::ValueId;

// How much memory goes on weights in the form that the kernels read.
enum class Packing {
  roomy,     // up to four times a weight's own, where that saves arithmetic
  compact,   // about as much as the weight's own
  each_run,  // only that of one layer, which is packed just before it runs
};

struct PairKernels;

// Whether products round their constant weights, and with those kernels their rows too.
struct Rounding {
  bool to_bfloat16 = false;
  const PairKernels* pair_kernels = nullptr;
};

struct PackedBuffer {
  BufferId buffer = kNoBuffer;
  int64_t bytes = 0;
};

class CpuLowering final : public lowering::Lowering {
 public:
  // Fills memory that starts as zeros.
  using Packer = std::function<void(char* target, ThreadPool& pool)>;

  CpuLowering(const passes::Segment& segment, CpuExecutable& executable,
              lowering::WeightCache& cache, ThreadPool& packers, Packing packing, Rounding rounding)
      : Lowering(segment, executable, cache),
        schedule_(executable),
        packers_(packers),
        packing_(packing),
        rounding_(rounding) {}

  const Kernels& kernels() const { return schedule_.kernels(); }
  int threads() const { return schedule_.threads(); }
  bool may_grow_weights() const { return packing_ == Packing::roomy && !rounding_.to_bfloat16; }
  Rounding rounding() const { return rounding_; }

  // Each of these counts as used by the next step that is emitted.
  BufferId read(ValueId id, Layout layout);  // kNoBuffer for kNoValue
  BufferId read_as(ValueId id, DType type);  // the same in the plain layout, converted if need be
  BufferId write(ValueId id, Layout layout);
  BufferId scratch(DType type, int64_t count);
  void keep(BufferId buffer) { used_.push_back(buffer); }
  // For a kernel that reads each element of `old` before it writes that of `fresh`. They may then
  // share memory, unless the step has another use for `old`. Call it just before emit().
  void allow_overwriting(BufferId old, BufferId fresh);

  BufferId table(const Tensor& values) { return schedule_.add_table(values); }
  BufferId floats(const std::vector<double>& values);
  BufferId packed(const Tensor& source, const std::string& recipe, DType type, int64_t count,
                  Packer packer);
  // The next weights that are packed fill this in, so that a step can fetch them ahead.
  std::shared_ptr<const PackedBuffer> next_packed() const { return next_packed_; }
  // Call after each rule. Weights that are packed for each run last until then.
  void end_rule();

  // Whether the steps that are emitted from now on take subnormal numbers as zero.
  void flush_subnormals(bool flushes) { flushes_ = flushes; }
  void emit(CpuExecutable::Action action);
  void count_product(int64_t rows, int64_t weights, int64_t times = 1) {
    schedule_.add_effort(rows, weights, times);
  }

  // These add steps of their own, and leave alone what is gathered for emit().
  // A temporary, which `fill` makes from `source` on every run. The next emit() uses it.
  BufferId filled(BufferId source, int64_t floats,
                  std::function<void(const Frame&, float* target)> fill);
  void copy(const View& source, const View& target) override;
  // A value near to `layout`, with `fill` around it. Without padding, that may be no copy at all.
  View padded(ValueId id, Layout layout, const ops::Padding& padding, float fill);

 private:
  // A row-major copy.
  View converted(const View& source, DType type);

  CpuExecutable& schedule_;
  ThreadPool& packers_;
  Packing packing_;
  Rounding rounding_;
  std::shared_ptr<PackedBuffer> next_packed_ = std::make_shared<PackedBuffer>();
  std::vector<BufferId> packed_for_now_;
  std::vector<BufferId> used_;
  bool flushes_ = false;
};

}  // namespace ferry::cpu
