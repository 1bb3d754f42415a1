// What CUDA adds to the shared lowering. Its kernels take views, and one of them, the map, applies
// a function to views with any strides.
#pragma once

#include "cuda/cuda_executable.h"
#include "lowering/lowering.h"

namespace ferry::cuda {

using lowering::kNoBuffer;
using lowering::View;
using passes::FusedOperation;
using passes::ValueId;

constexpr FerryFunction kCopy{FERRY_COPY, 0, 0};

// Nothing for a type that the kernels cannot read.
std::optional<FerryType> plugin_type(DType type);

// Describes views of one shape, all but their addresses. The axes go in `order`, and are merged
// where every view allows that. Fills in their `sizes`, and gives how many there are.
int describe_operands(const std::vector<std::pair<View, FerryOperand*>>& operands,
                      const Order& order, int64_t* sizes);

inline FerryReporter reporter_of(const Frame& frame) { return {frame.misfit, frame.step}; }

// What a product reads: floats or halves, each of which stands for `unit` times its value.
struct Factor {
  View view;
  std::shared_ptr<const float> unit = nullptr;  // null for 1; known once the plan is prepared
};

class CudaLowering final : public lowering::Lowering {
 public:
  CudaLowering(const passes::Segment& segment, CudaExecutable& executable,
               lowering::WeightCache& cache, bool has_halves)
      : Lowering(segment, executable, cache),
        schedule_(executable),
        has_halves_(has_halves),
        most_narrowings_(2 * static_cast<int64_t>(segment.last - segment.first)) {}

  // Whether products take their factors as halves. All else is floats either way.
  bool has_halves() const { return has_halves_; }
  DType factor_type() const { return has_halves_ ? DType::f16 : DType::f32; }

  // Numbers that a rule has worked out. Plans share those that are equal.
  View table(const Tensor& values);
  View floats(const std::vector<double>& values);

  // These give a dense factor, of `factor_type()` unless one is named. Weights that are constants
  // are converted as the plan is prepared, and multiplied by any `scale` that is given for an axis.
  View factor(const View& view, const Order& order);
  View factor(ValueId id, DType type, const Order& order);
  Factor weights(ValueId id, DType type, const Order& order, size_t axis = 0,
                 const std::vector<double>& scale = {});

  void emit(const std::vector<View>& used, CudaExecutable::Action action);

  // A step of one launch, which `describe` makes from the frame.
  template <class Kernel, class Describe>
  void launch(Kernel FerryKernels::*kernel, const std::vector<View>& used,
              const Describe& describe) {
    emit(used, [=](const Frame& frame) { frame.device.launch(kernel, describe(frame)); });
  }

  // The inputs broadcast to the output. A view with no buffer and no number is zeros.
  void map(FerryFunction function, const std::vector<View>& inputs, const View& output);
  void copy(const View& source, const View& target) override { map(kCopy, {source}, target); }

  // Call once, after the last rule.
  void end_segment();

 private:
  using Narrowed = std::tuple<lowering::BufferId, int64_t, Shape, Ints, Order>;

  bool takes_numbers() const override { return true; }
  View narrowed(const View& floats, const Order& order);

  CudaExecutable& schedule_;
  bool has_halves_;
  int64_t most_narrowings_;  // an operation has two factors at most
  int64_t narrowings_ = 0;
  View ranges_;  // a FerryRange for each narrowing
  std::map<Narrowed, View> narrowed_;
};

}  // namespace ferry::cuda
