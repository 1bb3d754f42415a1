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

class CudaLowering final : public lowering::Lowering {
 public:
  CudaLowering(const passes::Segment& segment, CudaExecutable& executable,
               lowering::WeightCache& cache)
      : Lowering(segment, executable, cache), schedule_(executable) {}

  // Numbers that a rule has worked out. Plans share those that are equal.
  View table(const Tensor& values);
  View floats(const std::vector<double>& values);

  void emit(const std::vector<View>& used, CudaExecutable::Action action);

  // The inputs broadcast to the output.
  void map(FerryFunction function, const std::vector<View>& inputs, const View& output);
  void copy(const View& source, const View& target) override { map(kCopy, {source}, target); }

 private:
  bool takes_numbers() const override { return true; }

  CudaExecutable& schedule_;
};

}  // namespace ferry::cuda
