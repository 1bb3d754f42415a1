// Interprets a chain for each element. All threads take the same branches.
#pragma once

#include <algorithm>

#include "elementwise.cuh"

namespace ferry::plugin {

// A FerryChain with its axes innermost first.
struct Program {
  int64_t threads;
  FerryChain chain;
  Divisor sizes[FERRY_MOST_AXES];
  bool is_packed[FERRY_CHAIN_OPERANDS];
};

template <int Width>
__device__ __forceinline__ void run_chain(const Program& p, int64_t number) {
  const int rank = p.chain.rank;
  int64_t position[FERRY_MOST_AXES];
#pragma unroll
  for (int axis = 0; axis < FERRY_MOST_AXES; ++axis)
    position[axis] = axis + 1 < rank ? p.sizes[axis].peel(number) : number;
  position[0] *= Width;

  Pack<Width> slots[FERRY_CHAIN_SLOTS];
  for (int next = 0; next < p.chain.length; ++next) {
    const FerryInstruction instruction = p.chain.instructions[next];
    Pack<Width>& slot = slots[instruction.slot];
    if (instruction.kind == FERRY_NUMBER) {
      slot = Pack<Width>::all(instruction.function.a);
      continue;
    }
    if (instruction.kind == FERRY_APPLY) {
      Pack<Width> x = slots[instruction.from[0]];
      const Pack<Width> y = slots[instruction.from[1]];
      const Pack<Width> z = slots[instruction.from[2]];
#pragma unroll
      for (int i = 0; i < Width; ++i)
        x.at[i] = apply(instruction.function, x.at[i], y.at[i], z.at[i]);
      slot = x;
      continue;
    }
    const FerryOperand& operand = p.chain.operands[instruction.from[0]];
    int64_t offset = 0;
#pragma unroll
    for (int axis = 0; axis < FERRY_MOST_AXES; ++axis)
      offset += axis < rank ? position[axis] * operand.strides[axis] : 0;
    if (Width > 1 && p.is_packed[instruction.from[0]]) {
      float* address = static_cast<float*>(operand.data) + offset;
      if (instruction.kind == FERRY_LOAD) slot = Pack<Width>::load(address);
      if (instruction.kind == FERRY_STORE) slot.store(address);
      continue;
    }
#pragma unroll 1
    for (int i = 0; i < Width; ++i, offset += operand.strides[0]) {
      if (instruction.kind == FERRY_LOAD) slot.at[i] = read_as<float>(operand, offset);
      if (instruction.kind == FERRY_STORE) write_as(operand, offset, slot.at[i]);
    }
  }
}

template <int Width>
__global__ void chain_elements(const Program p) {
  const int64_t number = thread_number();
  if (number < p.threads) run_chain<Width>(p, number);
}

// Each thread takes `width` neighbours on the innermost axis.
inline Program program_of(const FerryChain& chain, int width) {
  Program p{1, chain, {}, {}};
  std::reverse(p.chain.sizes, p.chain.sizes + chain.rank);
  p.chain.sizes[0] /= width;
  for (int axis = 0; axis < chain.rank; ++axis) {
    p.threads *= p.chain.sizes[axis];
    p.sizes[axis] = Divisor(p.chain.sizes[axis]);
  }
  for (int i = 0; i < FERRY_CHAIN_OPERANDS; ++i) {
    FerryOperand& operand = p.chain.operands[i];
    std::reverse(operand.strides, operand.strides + chain.rank);
    p.is_packed[i] = lies_in_packs(operand, chain.rank);
  }
  return p;
}

inline void launch(const FerryChain& chain, cudaStream_t stream) {
  const int width = pack_width(chain.sizes[chain.rank - 1], {});
  launch_threads(width == 4 ? chain_elements<4> : chain_elements<1>, program_of(chain, width),
                 stream);
}

}  // namespace ferry::plugin
