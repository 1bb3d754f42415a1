// Element-wise calls, restated as a short list of instructions that a device interprets. Each
// instruction makes one float32 for each element, from those of earlier instructions. Booleans and
// integers are floats there too.
#pragma once

#include <array>

#include "ops/operator.h"
#include "ops/primitive.h"

namespace ferry::ops {

constexpr int kNoInstruction = -1;

struct Instruction {
  enum class Kind { input, number, activation, primitive };

  Kind kind;
  std::array<int, 3> operands = {kNoInstruction, kNoInstruction, kNoInstruction};
  int input = 0;
  float number = 0;
  Activation activation = {};
  Primitive primitive = Primitive::copy;

  bool computes() const { return kind == Kind::activation || kind == Kind::primitive; }
};

// Each method adds an instruction, and gives its place in the list.
struct Instructions {
  int input(size_t index);
  int number(double value);
  int activate(Activation activation, int x);
  int apply(Primitive primitive, int a, int b = kNoInstruction, int c = kNoInstruction);

  std::vector<Instruction> all;
};

// Whether the call gives its first input as it is, where all floats are stored alike.
bool is_identity(const Call& call);

// Whether restate() takes the call.
bool is_restatable(const Call& call);

// Adds the call's instructions, and gives the one that has its result. `operand` gives the
// instruction that has one of the call's inputs, and is asked only for those that are needed.
int restate(const Call& call, Instructions& list, const std::function<int(size_t)>& operand);

}  // namespace ferry::ops
