// Element-wise operations whose results have one shape, as one small program that runs in one pass.
#pragma once

#include "ops/instructions.h"
#include "passes/program.h"

namespace ferry::passes {

// These bound the room that a device needs to interpret a chain.
constexpr size_t kMostChainOperations = 24;
constexpr size_t kMostChainOperands = 48;  // of all its operations together

struct Chain {
  struct Output {
    ValueId value;
    int instruction;  // which computes, and is no other output's
  };

  Shape shape;
  std::vector<ValueId> inputs;  // each broadcasts to that shape
  ops::Instructions instructions;
  std::vector<Output> outputs;  // in the order of their operations

  // Whether it does more than copy.
  bool computes() const;
};

bool is_chainable(const ops::Call& call);

// One operation alone, whose result has that shape.
Chain chain_of(const Operation& operation, const ops::Call& call, const Shape& shape);

// The operations are in order. The outputs are the values that anything else needs.
Chain chain_of(const Program& program, const std::vector<size_t>& operations);

// Whether anything but these operations needs the value.
bool is_needed_beyond(const Program& program, ValueId id, const std::vector<size_t>& operations);

// Whether nothing but these operations reads the value until after number `place`.
bool can_wait(const Program& program, ValueId id, const std::vector<size_t>& operations,
              size_t place);

}  // namespace ferry::passes
