// Element-wise arithmetic on views, which runs as one launch if a chain has room for it.
#pragma once

#include "cuda/cuda_lowering.h"
#include "passes/chain.h"

namespace ferry::cuda {

FerryFunction function_of(const passes::Activation& activation);

struct ChainLaunch {
  FerryChain at(const Frame& frame) const;

  FerryChain described{};
  std::vector<View> operands;
};

class Formula {
 public:
  explicit Formula(Shape shape) : shape_(std::move(shape)) {}

  // With no outputs yet. `given` has the views of values that the lowering does not know.
  Formula(CudaLowering& lowering, const passes::Chain& chain,
          const std::map<ValueId, View>& given = {});

  // These give the number of an instruction. Inputs broadcast to the formula's shape.
  int input(const View& view);
  int number(double value) { return list_.number(value); }
  int activate(passes::Activation activation, int x) { return list_.activate(activation, x); }
  int apply(ops::Primitive primitive, int a, int b) { return list_.apply(primitive, a, b); }

  // The instruction must compute, and have no other output.
  void output(int instruction, const View& view) { outputs_[instruction] = view; }

  // Threads take the elements in `order`.
  void emit(CudaLowering& lowering, const Order& order) const;
  std::optional<ChainLaunch> as_one_launch(const Order& order) const;

 private:
  using Places = std::map<int, View>;  // where instructions' results are stored

  void emit_part(CudaLowering& lowering, const Order& order, int first, int last,
                 Places& places) const;
  std::optional<ChainLaunch> compile(const Order& order, int first, int last,
                                     const Places& places) const;

  Shape shape_;
  ops::Instructions list_;
  std::vector<View> inputs_;
  Places outputs_;
};

}  // namespace ferry::cuda
